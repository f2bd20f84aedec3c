//! HIP fat binaries: clang offload bundles, plain or compressed.

use std::io::{BufRead, Read, Take};

use super::arch::SPIRV;
use super::input::{self, integer};
use super::{Arch, Error, Library, Result, image, within};

pub(super) const PLAIN: &[u8; 24] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(super) const COMPRESSED: &[u8; 4] = b"CCOB";

const MAX_ENTRIES: u64 = 1024;
const MAX_ID_BYTES: u64 = 1024;
const MAX_BUNDLE_BYTES: u64 = 16 << 30;

const WHAT: &str = "a HIP bundle";

pub(super) fn read_bundle<R: BufRead>(section: &mut Take<R>, library: &mut Library) -> Result<()> {
    let size = section.limit();
    let magic = input::array::<4>(section, WHAT)?;
    if &magic == COMPRESSED {
        read_compressed(section, library)
    } else {
        read_plain(&mut magic.chain(section).take(size), library)
    }
}

fn read_compressed<R: BufRead>(section: &mut Take<R>, library: &mut Library) -> Result<()> {
    let start = input::array::<4>(section, WHAT)?;
    // The header goes on with the total size, the unpacked size and a hash of eight bytes.
    let (total_width, unpacked_width) = match integer(&start[..2]) {
        1 => (0, 4),
        2 => (4, 4),
        3 => (8, 8),
        other => return Err(Error::Unsupported(format!("HIP bundle version {other}"))),
    };
    let rest = input::bytes(section, (total_width + unpacked_width + 8) as u64, WHAT)?;
    let unpacked = integer(&rest[total_width..][..unpacked_width]);
    within(unpacked, MAX_BUNDLE_BYTES, "bytes in one HIP bundle")?;
    let packed = match total_width {
        // The first version ends where its compressed stream does.
        0 => section.limit(),
        _ => integer(&rest[..total_width]).saturating_sub(8 + rest.len() as u64),
    };
    let stream = input::part(section, packed, WHAT)?;
    let decoder: Box<dyn Read> = match integer(&start[2..]) {
        0 => Box::new(flate2::bufread::ZlibDecoder::new(stream)),
        1 => Box::new(zstd::Decoder::with_buffer(stream)?.single_frame()),
        other => return Err(Error::Unsupported(format!("HIP compression {other}"))),
    };
    let mut bundle = decoder.take(unpacked);
    read_plain(&mut bundle, library)?;
    let padding = bundle.limit();
    input::skip(&mut bundle, padding, WHAT)?;
    input::expect_end(&mut bundle.into_inner(), WHAT)
}

/// Reads forwards only, so that a compressed bundle is never in memory as a whole.
fn read_plain<R: Read>(bundle: &mut Take<R>, library: &mut Library) -> Result<()> {
    let available = bundle.limit();
    for entry in read_index(bundle)? {
        let gap = (entry.offset.checked_sub(available - bundle.limit()))
            .ok_or_else(|| Error::Damaged(format!("the entries of {WHAT} overlap")))?;
        input::skip(bundle, gap, WHAT)?;
        match target(&entry.id)? {
            Some(arch) if !entry.id.contains(SPIRV) => {
                let what = format!("a code object for {arch}");
                image::measure(&input::image(bundle, entry.size, &what)?, arch, library)?;
            }
            other => {
                input::skip(bundle, entry.size, WHAT)?;
                other.map_or(Ok(()), |arch| library.add_jit_image(arch))?;
            }
        }
    }
    Ok(())
}

struct Entry {
    offset: u64,
    size: u64,
    id: String,
}

/// The entries that hold anything, in the order of their contents.
fn read_index(bundle: &mut impl Read) -> Result<Vec<Entry>> {
    let header = input::array::<32>(bundle, WHAT)?;
    if !header.starts_with(PLAIN) {
        return Err(Error::Damaged(format!("{WHAT} lacks its magic string")));
    }
    let count = integer(&header[24..]);
    within(count, MAX_ENTRIES, "entries in one HIP bundle")?;
    let mut entries = Vec::new();
    for _ in 0..count {
        let fields = input::array::<24>(bundle, WHAT)?;
        let [offset, size, id_size] = [0, 8, 16].map(|at| integer(&fields[at..at + 8]));
        within(id_size, MAX_ID_BYTES, "bytes in a target's name")?;
        let id = String::from_utf8_lossy(&input::bytes(bundle, id_size, WHAT)?).into_owned();
        if size > 0 {
            entries.push(Entry { offset, size, id });
        }
    }
    entries.sort_by_key(|entry| entry.offset);
    Ok(entries)
}

/// The architecture in an id such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`; none for the host.
fn target(id: &str) -> Result<Option<Arch>> {
    if id.starts_with("host-") {
        return Ok(None);
    }
    let start = id.find("gfx").or_else(|| id.find(SPIRV));
    let arch = start.and_then(|start| id[start..].parse().ok());
    arch.map(Some).ok_or_else(|| Error::Unsupported(format!("HIP target {id:?}")))
}
