//! The cubins and PTX of CUDA fat binaries, as parts of a library.

pub(crate) use rankle_fatbin::MAGIC;
use rankle_fatbin::{Damaged, Entry, Kind, Payload, take_container, unpack_lz4};

use super::arch::{Form, Scope, Target};
use super::host::{Module, Part, Vendor};
use super::image::{self, Image, Symbols};
use super::{Arch, Error, Result, input};

impl From<Damaged> for Error {
    fn from(Damaged(reason): Damaged) -> Self {
        Self::Damaged(reason)
    }
}

/// Lists the entries of the container at the start of `section`, which is at `offset` in the file.
pub(crate) fn scan_container(section: &mut &[u8], offset: usize) -> Result<Module> {
    let section_end = offset + section.len();
    let mut entries = take_container(section)?;
    let end = section_end - section.len();
    let mut module = Module { vendor: Vendor::Cuda, source: None, parts: Vec::new() };
    while !entries.is_empty() {
        let start = end - entries.len();
        let entry = Entry::take(&mut entries)?;
        if let Some(target) = target(&entry) {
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
            let cubin = unpack(entry, buffer, &what)?;
            input::check_elf_image(cubin, &what)?;
            image::of_elf(cubin, target, symbols)
        }
        Form::Jit => {
            image::of_ptx(unpack(entry, buffer, &format!("the PTX for {}", target.arch))?, target, symbols)
        }
    }
}

fn target(entry: &Entry) -> Option<Target> {
    let form = match entry.kind()? {
        Kind::Cubin => Form::Compiled,
        Kind::Ptx => Form::Jit,
    };
    let scope = if entry.is_for_exact_target() {
        Scope::Exact
    } else if entry.is_for_family() {
        Scope::Family
    } else {
        Scope::Portable
    };
    Some(Target { arch: Arch::sm(entry.architecture(), scope), form })
}

fn unpack<'a>(entry: Entry<'a>, buffer: &'a mut Vec<u8>, what: &str) -> Result<&'a [u8]> {
    match entry.payload(what)? {
        Payload::Plain(bytes) => Ok(bytes),
        Payload::Lz4(block, size) => {
            input::check_image_size(size)?;
            Ok(unpack_lz4(block, size, buffer, what)?)
        }
        Payload::Zstd(frame, size) => {
            let mut decoder = zstd::Decoder::with_buffer(frame)?.single_frame();
            input::fill(buffer, &mut decoder, size, what)?;
            input::expect_end(&mut decoder, what)?;
            Ok(buffer)
        }
    }
}
