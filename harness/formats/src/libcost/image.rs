//! Measures one cubin or AMD code object.

use std::collections::HashSet;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use object::{SectionIndex, read};

use super::{Arch, Error, Library, Result, family};

type Sections<'a> = SectionTable<'a, FileHeader64<LE>>;

const MACHINE_CUDA: u16 = 190;
const MACHINE_AMDGPU: u16 = 224;

/// The bit of `st_other` that tells a CUDA kernel from a device function.
const CUDA_ENTRY: u8 = 0x10;

/// Names are cut here, so that many symbols with one huge name cannot take quadratic time.
const MAX_NAME_BYTES: usize = 8192;

/// What one image holds.
#[derive(Default)]
pub(super) struct Image {
    pub kernels: u64,
    pub text_bytes: u64,
    pub data_bytes: u64,
}

pub(super) fn measure(data: &[u8], arch: Arch, library: &mut Library) -> Result<()> {
    let header = FileHeader64::<LE>::parse(data)?;
    let sections = header.sections(LE, data)?;
    let names = strings(data, &sections, header.section_strings_index(LE, data)?)?;
    let mut add = |name: &[u8], is_kernel: bool, size: u64| {
        library.add_function(&arch, family::of(name), is_kernel, size);
    };
    let (kernels, data_sections): (_, &[&str]) = match header.e_machine(LE).0 {
        MACHINE_CUDA => (cuda_functions(data, &sections, names, &mut add)?, &[".nv.constant", ".nv.global"]),
        MACHINE_AMDGPU => (amd_functions(data, &sections, &mut add)?, &[".rodata", ".data", ".bss"]),
        other => {
            return Err(Error::Damaged(format!(
                "an image for {arch} has the ELF machine {other}, which is no GPU"
            )));
        }
    };
    let mut image = Image { kernels, ..Image::default() };
    for section in sections.iter() {
        let name = name_at(names, section.sh_name(LE))?;
        let total = if name == b".text" || name.starts_with(b".text.") {
            &mut image.text_bytes
        } else if data_sections.iter().any(|s| name.starts_with(s.as_bytes())) {
            &mut image.data_bytes
        } else {
            continue;
        };
        // Fails if the section claims bytes that the image does not have.
        section.data(LE, data)?;
        *total = total.saturating_add(section.sh_size(LE));
    }
    library.add_image(arch, &image)
}

/// Each function of a cubin has a section of its own. Returns the number of kernels.
fn cuda_functions(
    data: &[u8],
    sections: &Sections<'_>,
    names: &[u8],
    add: &mut impl FnMut(&[u8], bool, u64),
) -> Result<u64> {
    let symbols = sections.symbols(LE, data, elf::SHT_SYMTAB)?;
    let mut kernels = HashSet::new();
    for (index, symbol) in symbols.enumerate() {
        if symbol.st_type() == elf::STT_FUNC && symbol.st_other().0 & CUDA_ENTRY != 0 {
            kernels.extend(symbols.symbol_section(LE, symbol, index)?);
        }
    }
    for (index, section) in sections.enumerate() {
        if let Some(name) = name_at(names, section.sh_name(LE))?.strip_prefix(b".text.") {
            add(name, kernels.contains(&index), section.sh_size(LE));
        }
    }
    Ok(kernels.len() as u64)
}

/// An AMD kernel `k` has a descriptor `k.kd`. Returns the number of kernels.
fn amd_functions(
    data: &[u8],
    sections: &Sections<'_>,
    add: &mut impl FnMut(&[u8], bool, u64),
) -> Result<u64> {
    // Only the full table names device functions, but it may have been stripped.
    let mut symbols = sections.symbols(LE, data, elf::SHT_SYMTAB)?;
    if symbols.is_empty() {
        symbols = sections.symbols(LE, data, elf::SHT_DYNSYM)?;
    }
    if symbols.is_empty() {
        return Ok(0);
    }
    let names = strings(data, sections, symbols.string_section())?;
    let defined = || symbols.iter().filter(|symbol| !symbol.is_undefined(LE));
    let (mut kernels, mut count) = (HashSet::new(), 0);
    for symbol in defined() {
        let name = name_at(names, symbol.st_name(LE))?;
        // The suffix of a name that was cut is out of sight, but only a descriptor has this size.
        let cut =
            name.len() == MAX_NAME_BYTES && symbol.st_type() == elf::STT_OBJECT && symbol.st_size(LE) == 64;
        if let Some(kernel) = name.strip_suffix(b".kd").or(cut.then_some(name)) {
            kernels.insert(kernel);
            count += 1;
        }
    }
    for symbol in defined().filter(|symbol| symbol.st_type() == elf::STT_FUNC) {
        let name = name_at(names, symbol.st_name(LE))?;
        add(name, kernels.contains(name), symbol.st_size(LE));
    }
    Ok(count)
}

fn strings<'a>(data: &'a [u8], table: &Sections<'_>, at: SectionIndex) -> read::Result<&'a [u8]> {
    table.section(at)?.data(LE, data)
}

fn name_at(strings: &[u8], offset: u32) -> Result<&[u8]> {
    let rest = (strings.get(offset as usize..))
        .ok_or_else(|| Error::Damaged("a name lies outside its string table".into()))?;
    let rest = &rest[..rest.len().min(MAX_NAME_BYTES)];
    Ok(&rest[..memchr::memchr(0, rest).unwrap_or(rest.len())])
}
