//! CUDA fat binaries: containers of cubins and PTX.

use std::io::{BufRead, Take};

use super::arch::Scope;
use super::input::{self, integer};
use super::{Arch, Error, Library, Result, image};

pub(super) const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_EXACT_TARGET: u64 = 0x10_0000;
const FLAG_FAMILY_TARGET: u64 = 0x20_0000;

/// No LZ4 block unpacks to more than this many times its size.
const LZ4_MAX_RATIO: u64 = 255;

pub(super) fn read_container<R: BufRead>(section: &mut Take<R>, to: &mut Library) -> Result<()> {
    const WHAT: &str = "a CUDA container";
    let header = input::array::<16>(section, WHAT)?;
    if header[..4] != MAGIC {
        return Err(Error::Damaged(format!("{WHAT} lacks its magic number")));
    }
    skip_rest_of_header(section, integer(&header[6..8]), header.len(), WHAT)?;
    let mut entries = input::part(section, integer(&header[8..]), WHAT)?;
    while entries.limit() > 0 {
        read_entry(&mut entries, to)?;
    }
    Ok(())
}

fn skip_rest_of_header(from: &mut impl BufRead, size: u64, read: usize, what: &str) -> Result<()> {
    let rest = size
        .checked_sub(read as u64)
        .ok_or_else(|| Error::Damaged(format!("{what} claims a header of {size} bytes")))?;
    input::skip(from, rest, what)
}

fn read_entry<R: BufRead>(entries: &mut Take<R>, library: &mut Library) -> Result<()> {
    const WHAT: &str = "an entry of a CUDA container";
    let header = input::array::<64>(entries, WHAT)?;
    skip_rest_of_header(entries, integer(&header[4..8]), header.len(), WHAT)?;
    let mut payload = input::part(entries, integer(&header[8..16]), WHAT)?;
    let flags = integer(&header[40..48]);
    let arch = Arch::sm(integer(&header[28..32]) as u32, scope(flags));
    match integer(&header[..2]) {
        KIND_CUBIN => {
            let (packed, unpacked) = (integer(&header[16..20]), integer(&header[56..]));
            let what = format!("a cubin for {arch}");
            let cubin = unpack(&mut payload, flags, packed, unpacked, &what)?;
            image::measure(&cubin, arch, library)?;
        }
        KIND_PTX => library.add_jit_image(arch)?,
        // Other kinds, such as the input of link-time optimisation, never reach a device.
        _ => {}
    }
    let rest = payload.limit();
    input::skip(&mut payload, rest, WHAT)
}

fn scope(flags: u64) -> Scope {
    if flags & FLAG_EXACT_TARGET != 0 {
        Scope::Exact
    } else if flags & FLAG_FAMILY_TARGET != 0 {
        Scope::Family
    } else {
        Scope::Portable
    }
}

fn unpack<R: BufRead>(
    payload: &mut Take<R>,
    flags: u64,
    packed: u64,
    unpacked: u64,
    what: &str,
) -> Result<Vec<u8>> {
    if flags & FLAG_ZSTD != 0 {
        let frame = input::part(payload, packed, what)?;
        let mut decoder = zstd::Decoder::with_buffer(frame)?.single_frame();
        let cubin = input::image(&mut decoder, unpacked, what)?;
        input::expect_end(&mut decoder, what)?;
        Ok(cubin)
    } else if flags & FLAG_LZ4 != 0 {
        input::check_image_size(unpacked)?;
        let block = input::bytes(payload, packed, what)?;
        let mut cubin = vec![0; unpacked.min(packed * LZ4_MAX_RATIO) as usize];
        match lz4_flex::block::decompress_into(&block, &mut cubin) {
            Ok(size) if size as u64 == unpacked => Ok(cubin),
            Ok(_) => Err(input::ends_early(what)),
            Err(error) => Err(Error::Damaged(format!("{what}: bad LZ4 data: {error}"))),
        }
    } else {
        let size = payload.limit();
        input::image(payload, size, what)
    }
}
