//! Finds the device code in a file.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use object::elf::{ELFMAG, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, ReadCache, ReadRef};

use super::{Error, Library, Result, cuda, hip, input, within};

const MAX_SECTIONS: u64 = 1 << 18;

#[derive(Clone, Copy)]
enum Vendor {
    Cuda,
    Hip,
}

// `__nv_relfatbin` is left out: it is input for device linking, and is never loaded.
const SECTIONS: [(&[u8], Vendor); 2] = [(b".nv_fatbin\0", Vendor::Cuda), (b".hip_fatbin\0", Vendor::Hip)];

pub(super) fn read(mut file: impl Read + Seek, library: &mut Library) -> Result<()> {
    let length = file.seek(SeekFrom::End(0))?;
    file.rewind()?;
    let start = input::bytes(&mut file, length.min(32), "the file")?;
    let sections = if start.starts_with(&cuda::MAGIC) {
        vec![(Vendor::Cuda, 0..length)]
    } else if start.starts_with(hip::PLAIN) || start.starts_with(hip::COMPRESSED) {
        vec![(Vendor::Hip, 0..length)]
    } else {
        check_elf(&start)?;
        device_sections(&mut file)?
    };
    for (vendor, range) in sections {
        if range.end > length {
            return Err(input::ends_early("the section of device code"));
        }
        file.seek(SeekFrom::Start(range.start))?;
        let mut section = BufReader::with_capacity(1 << 16, &mut file).take(range.end - range.start);
        while input::skip_padding(&mut section)? {
            library.add_module(|library| match vendor {
                Vendor::Cuda => cuda::read_container(&mut section, library),
                Vendor::Hip => hip::read_bundle(&mut section, library),
            })?;
        }
    }
    Ok(())
}

fn check_elf(start: &[u8]) -> Result<()> {
    Err(Error::Foreign(match start {
        [0x7f, b'E', b'L', b'F', 2, 1, ..] => return Ok(()),
        [] => "an empty file",
        _ if start.len() < 6 && start.starts_with(&ELFMAG) => return Ok(()),
        _ if start.starts_with(&ELFMAG) => "a 32-bit or big-endian ELF file",
        _ if start.starts_with(b"!<arch>") => "a static library or a package (unpack it with ar)",
        _ if start.starts_with(b"PK") => "a wheel or another zip archive (unpack it first)",
        _ if start.starts_with(b"MZ") => "a Windows binary",
        _ => "a file of another kind",
    }))
}

fn device_sections(file: impl Read + Seek) -> Result<Vec<(Vendor, Range<u64>)>> {
    let data = &ReadCache::new(file);
    let header = FileHeader64::<LE>::parse(data)?;
    within(header.shnum(LE, data)? as u64, MAX_SECTIONS, "sections")?;
    let sections = header.section_headers(LE, data)?;
    if sections.is_empty() {
        return Err(Error::Foreign("an ELF file stripped of its section table"));
    }
    let names = sections
        .get(header.shstrndx(LE, data)? as usize)
        .ok_or_else(|| input::ends_early("the section table"))?
        .sh_offset(LE);
    let mut found = Vec::new();
    for (name, vendor) in SECTIONS {
        // A linker merges sections of one name, so the first is the only one.
        let range = sections.iter().find_map(|section| {
            let at = names.saturating_add(section.sh_name(LE).into());
            let named = data.read_bytes_at(at, name.len() as u64) == Ok(name);
            section.file_range(LE).filter(|_| named)
        });
        found.extend(range.map(|(start, size)| (vendor, start..start.saturating_add(size))));
    }
    Ok(found)
}
