//! HIP fat binaries: clang offload bundles, plain or compressed.

use std::io::{Read, Take};

use super::arch::{Form, SPIRV, Target};
use super::host::{Module, Part, Vendor};
use super::image::{self, Image, Symbols};
use super::input::{self, integer};
use super::{Error, Result, within};

pub(crate) const PLAIN: &[u8; 24] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(crate) const COMPRESSED: &[u8; 4] = b"CCOB";

const MAX_ENTRIES: u64 = 1024;
const MAX_ID_BYTES: u64 = 1024;
const MAX_BUNDLE_BYTES: u64 = 16 << 30;

const WHAT: &str = "a HIP bundle";

/// Lists the targets of the bundle at the start of `section`, which is at `offset` in the file.
pub(crate) fn scan_bundle(section: &mut &[u8], offset: usize) -> Result<Module> {
    let whole = *section;
    let entries = if whole.starts_with(COMPRESSED) {
        let header = Compressed::take(section)?;
        match header.packed_bytes {
            Some(size) => read_index(&mut header.decoder(input::take(section, size, WHAT)?)?)?,
            // The first version ends where its compressed stream does.
            None => header.read_to_end(section, read_index)?,
        }
    } else {
        let entries = read_index(section)?;
        let ends = entries.iter().map(|entry| entry.offset.saturating_add(entry.size));
        let end = ends.fold((whole.len() - section.len()) as u64, u64::max);
        *section = whole;
        input::take(section, end, WHAT)?;
        entries
    };
    let targets = entries.into_iter().filter_map(|entry| entry.target).collect();
    let part = Part { range: offset..offset + whole.len() - section.len(), targets };
    Ok(Module { vendor: Vendor::Hip, source: None, parts: vec![part] })
}

/// Measures the images of one bundle that are for the `wanted` targets.
pub(crate) fn measure(
    mut bundle: &[u8],
    wanted: &[&Target],
    buffer: &mut Vec<u8>,
    symbols: &Symbols,
) -> Result<Vec<Image>> {
    let is_wanted = |entry: &Entry| entry.target.clone().filter(|target| wanted.contains(&target));
    let mut images = Vec::new();
    if !bundle.starts_with(COMPRESSED) {
        for entry in read_index(&mut { bundle })? {
            let Some(target) = is_wanted(&entry) else { continue };
            let object = &bundle[entry.offset as usize..][..entry.size as usize];
            images.push(measure_object(object, &target, symbols)?);
        }
        return Ok(images);
    }
    // This reads forwards only, so that the bundle is never in memory as a whole.
    Compressed::take(&mut bundle)?.read_to_end(&mut bundle, |stream| {
        let size = stream.limit();
        for entry in read_index(stream)? {
            let Some(target) = is_wanted(&entry) else { continue };
            input::skip(stream, entry.offset - (size - stream.limit()), WHAT)?;
            if target.form == Form::Compiled {
                input::fill_elf(buffer, stream, entry.size, &format!("a code object for {}", target.arch))?;
            }
            images.push(measure_object(buffer, &target, symbols)?);
        }
        Ok(())
    })?;
    Ok(images)
}

fn measure_object(object: &[u8], target: &Target, symbols: &Symbols) -> Result<Image> {
    if target.form == Form::Jit {
        return Ok(Image::empty(target));
    }
    input::check_elf_image(object, &format!("a code object for {}", target.arch))?;
    image::of_elf(object, target, symbols)
}

/// The header of a compressed bundle.
struct Compressed {
    method: u64,
    packed_bytes: Option<u64>,
    unpacked_bytes: u64,
}

type Stream<'a> = Take<Box<dyn Read + 'a>>;

impl Compressed {
    fn take(section: &mut &[u8]) -> Result<Self> {
        let start = input::take(section, 8, WHAT)?;
        // The header goes on with the total size, the unpacked size and a hash of eight bytes.
        let (total_width, unpacked_width) = match integer(&start[4..6]) {
            1 => (0, 4),
            2 => (4, 4),
            3 => (8, 8),
            other => return Err(Error::Unsupported(format!("HIP bundle version {other}"))),
        };
        let rest = input::take(section, (total_width + unpacked_width + 8) as u64, WHAT)?;
        let unpacked_bytes = integer(&rest[total_width..][..unpacked_width]);
        within(unpacked_bytes, MAX_BUNDLE_BYTES, "bytes in one HIP bundle")?;
        let packed_bytes = integer(&rest[..total_width]).saturating_sub((start.len() + rest.len()) as u64);
        let packed_bytes = (total_width > 0).then_some(packed_bytes);
        Ok(Self { method: integer(&start[6..]), packed_bytes, unpacked_bytes })
    }

    fn decoder<'a>(&self, packed: impl std::io::BufRead + 'a) -> Result<Stream<'a>> {
        let decoder: Box<dyn Read> = match self.method {
            0 => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
            1 => Box::new(zstd::Decoder::with_buffer(packed)?.single_frame()),
            other => return Err(Error::Unsupported(format!("HIP compression {other}"))),
        };
        Ok(decoder.take(self.unpacked_bytes))
    }

    /// Lets `read` have the start of the stream, and checks the rest.
    fn read_to_end<'a, T>(
        &self,
        packed: &'a mut &[u8],
        read: impl FnOnce(&mut Stream<'a>) -> Result<T>,
    ) -> Result<T> {
        let mut stream = self.decoder(packed)?;
        let result = read(&mut stream)?;
        let rest = stream.limit();
        input::skip(&mut stream, rest, WHAT)?;
        input::expect_end(&mut stream.into_inner(), WHAT)?;
        Ok(result)
    }
}

struct Entry {
    offset: u64,
    size: u64,
    /// `None` for the host's entry.
    target: Option<Target>,
}

/// The entries that hold anything, in the order of their contents, which do not overlap.
fn read_index(bundle: &mut impl Read) -> Result<Vec<Entry>> {
    let header = input::array::<32>(bundle, WHAT)?;
    if !header.starts_with(PLAIN) {
        return Err(Error::Damaged(format!("{WHAT} lacks its magic string")));
    }
    let count = integer(&header[24..]);
    within(count, MAX_ENTRIES, "entries in one HIP bundle")?;
    let (mut entries, mut id, mut end) = (Vec::new(), Vec::new(), header.len() as u64);
    for _ in 0..count {
        let fields = input::array::<24>(bundle, WHAT)?;
        let [offset, size, id_size] = [0, 8, 16].map(|at| integer(&fields[at..at + 8]));
        within(id_size, MAX_ID_BYTES, "bytes in a target's name")?;
        input::fill(&mut id, bundle, id_size, WHAT)?;
        end += fields.len() as u64 + id_size;
        if size > 0 {
            entries.push(Entry { offset, size, target: target(&String::from_utf8_lossy(&id))? });
        }
    }
    entries.sort_by_key(|entry| entry.offset);
    for entry in &entries {
        if entry.offset < end {
            return Err(Error::Damaged(format!("the entries of {WHAT} overlap")));
        }
        end = entry.offset.saturating_add(entry.size);
    }
    Ok(entries)
}

/// The target in an id such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`; none for the host.
fn target(id: &str) -> Result<Option<Target>> {
    if id.starts_with("host-") {
        return Ok(None);
    }
    let start = id.find("gfx").or_else(|| id.find(SPIRV));
    let arch = start.and_then(|start| id[start..].parse().ok());
    let arch = arch.ok_or_else(|| Error::Unsupported(format!("HIP target {id:?}")))?;
    Ok(Some(Target { arch, form: if id.contains(SPIRV) { Form::Jit } else { Form::Compiled } }))
}
