//! CUDA fat binaries: containers of cubins and PTX.

use super::arch::{Form, Scope, Target};
use super::host::{Module, Part, Vendor};
use super::image::{self, Image, Symbols};
use super::input::{self, integer};
use super::{Arch, Error, Result};

pub(crate) const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();

const CONTAINER_HEADER_BYTES: usize = 16;
const ENTRY_HEADER_BYTES: usize = 64;

const KIND_PTX: u64 = 1;
const KIND_CUBIN: u64 = 2;

const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_EXACT_TARGET: u64 = 0x10_0000;
const FLAG_FAMILY_TARGET: u64 = 0x20_0000;

/// No LZ4 block unpacks to more than this many times its size.
const LZ4_MAX_RATIO: u64 = 255;

/// Lists the entries of the container at the start of `section`, which is at `offset` in the file.
pub(crate) fn scan_container(section: &mut &[u8], offset: usize) -> Result<Module> {
    const WHAT: &str = "a CUDA container";
    let fixed = section.get(..CONTAINER_HEADER_BYTES).ok_or_else(|| input::ends_early(WHAT))?;
    if fixed[..4] != MAGIC {
        return Err(Error::Damaged(format!("{WHAT} lacks its magic number")));
    }
    let header = take_header(section, integer(&fixed[6..8]), fixed.len(), WHAT)?;
    let mut entries = input::take(section, integer(&fixed[8..]), WHAT)?;
    let end = offset + header.len() + entries.len();
    let mut module = Module { vendor: Vendor::Cuda, source: None, parts: Vec::new() };
    while !entries.is_empty() {
        let start = end - entries.len();
        let entry = Entry::take(&mut entries)?;
        if let Some(target) = entry.target() {
            module.source = module.source.or_else(|| entry.source());
            module.parts.push(Part { range: start..end - entries.len(), targets: vec![target] });
        }
    }
    Ok(module)
}

/// Unpacks one entry into `buffer`, and measures it.
pub(crate) fn measure(
    mut entry: &[u8],
    target: &Target,
    buffer: &mut Vec<u8>,
    symbols: &Symbols,
) -> Result<Image> {
    let entry = Entry::take(&mut entry)?;
    match target.form {
        Form::Compiled => {
            let what = format!("a cubin for {}", target.arch);
            let cubin = entry.unpack(buffer, &what)?;
            input::check_elf_image(cubin, &what)?;
            image::of_elf(cubin, target, symbols)
        }
        Form::Jit => {
            image::of_ptx(entry.unpack(buffer, &format!("the PTX for {}", target.arch))?, target, symbols)
        }
    }
}

fn take_header<'a>(from: &mut &'a [u8], size: u64, least: usize, what: &str) -> Result<&'a [u8]> {
    if size < least as u64 {
        return Err(Error::Damaged(format!("{what} claims a header of {size} bytes")));
    }
    input::take(from, size, what)
}

struct Entry<'a> {
    header: &'a [u8],
    payload: &'a [u8],
}

impl<'a> Entry<'a> {
    fn take(entries: &mut &'a [u8]) -> Result<Self> {
        const WHAT: &str = "an entry of a CUDA container";
        let fixed = entries.get(..ENTRY_HEADER_BYTES).ok_or_else(|| input::ends_early(WHAT))?;
        let header = take_header(entries, integer(&fixed[4..8]), fixed.len(), WHAT)?;
        Ok(Self { header, payload: input::take(entries, integer(&fixed[8..16]), WHAT)? })
    }

    fn has_flag(&self, flag: u64) -> bool {
        integer(&self.header[40..48]) & flag != 0
    }

    fn target(&self) -> Option<Target> {
        let form = match integer(&self.header[..2]) {
            KIND_CUBIN => Form::Compiled,
            KIND_PTX => Form::Jit,
            // Other kinds, such as the input of link-time optimisation, never reach a device.
            _ => return None,
        };
        let scope = if self.has_flag(FLAG_EXACT_TARGET) {
            Scope::Exact
        } else if self.has_flag(FLAG_FAMILY_TARGET) {
            Scope::Family
        } else {
            Scope::Portable
        };
        Some(Target { arch: Arch::sm(integer(&self.header[28..32]) as u32, scope), form })
    }

    /// The file name of what cuobjdump calls the identifier. A device link has a list of them.
    fn source(&self) -> Option<String> {
        let (start, length) =
            (integer(&self.header[32..36]) as usize, integer(&self.header[36..40]) as usize);
        let text = String::from_utf8_lossy(self.header.get(start..)?.get(..length.min(4096))?);
        let paths: Vec<_> = text.trim_end_matches('\0').split_whitespace().collect();
        let name = paths.first()?.rsplit('/').next()?;
        Some(if paths.len() > 1 { format!("{name} and others") } else { name.to_owned() })
    }

    fn unpack<'b>(&self, buffer: &'b mut Vec<u8>, what: &str) -> Result<&'b [u8]>
    where
        'a: 'b,
    {
        let (packed, unpacked) = (integer(&self.header[16..20]), integer(&self.header[56..64]));
        let stored = || input::take(&mut { self.payload }, packed, what);
        if self.has_flag(FLAG_ZSTD) {
            let mut decoder = zstd::Decoder::with_buffer(stored()?)?.single_frame();
            input::fill(buffer, &mut decoder, unpacked, what)?;
            input::expect_end(&mut decoder, what)?;
            Ok(buffer)
        } else if self.has_flag(FLAG_LZ4) {
            input::check_image_size(unpacked)?;
            let (block, room) = (stored()?, unpacked.min(packed * LZ4_MAX_RATIO) as usize);
            if buffer.len() < room {
                *buffer = vec![0; room];
            }
            match lz4_flex::block::decompress_into(block, &mut buffer[..room]) {
                Ok(size) if size as u64 == unpacked => Ok(&buffer[..size]),
                Ok(_) => Err(input::ends_early(what)),
                Err(error) => Err(Error::Damaged(format!("{what}: bad LZ4 data: {error}"))),
            }
        } else {
            Ok(self.payload)
        }
    }
}
