//! Finds the modules of device code in one file, and what the file says about its dependencies.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, ELFMAG, FileHeader64};
use object::read::elf::{Dyn, FileHeader, SectionHeader, SectionTable};

use super::arch::Target;
use super::{Error, Result, cuda, hip, input, within};

const MAX_SECTIONS: u64 = 1 << 18;
const MAX_DEPENDENCIES: usize = 1024;
const MAX_FILE_NAME_BYTES: usize = 4096;

/// How many bytes of a file are needed to tell its kind.
pub(crate) const MAGIC_BYTES: u64 = 24;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Vendor {
    Cuda,
    Hip,
}

// `__nv_relfatbin` is left out: it is input for device linking, and is never loaded.
const SECTIONS: [(&[u8], Vendor); 2] = [(b".nv_fatbin\0", Vendor::Cuda), (b".hip_fatbin\0", Vendor::Hip)];

/// What the headers of one file say.
#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub modules: Vec<Module>,
    pub is_object_file: bool,
    /// The name by which other libraries ask for this one.
    pub soname: Option<String>,
    /// The libraries that the loader brings in with this one.
    pub needed: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Module {
    pub vendor: Vendor,
    /// The source file, if a header names it.
    pub source: Option<String>,
    pub parts: Vec<Part>,
}

/// What can be unpacked on its own: an entry of a CUDA container, or a whole HIP bundle.
#[derive(Debug)]
pub(crate) struct Part {
    /// Where it lies in the file.
    pub range: Range<usize>,
    pub targets: Vec<Target>,
}

impl Module {
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.parts.iter().flat_map(|part| &part.targets)
    }
}

/// Whether a file that begins with `start` can hold device code.
pub(crate) fn is_candidate(start: &[u8]) -> bool {
    bare_fat_binary(start).is_some() || start.starts_with(b"\x7fELF\x02\x01")
}

fn bare_fat_binary(start: &[u8]) -> Option<Vendor> {
    let is_hip = start.starts_with(hip::PLAIN) || start.starts_with(hip::COMPRESSED);
    start.starts_with(&cuda::MAGIC).then_some(Vendor::Cuda).or(is_hip.then_some(Vendor::Hip))
}

pub(crate) fn scan(file: &[u8]) -> Result<Layout> {
    let mut layout = Layout::default();
    if let Some(vendor) = bare_fat_binary(file) {
        layout.modules = scan_section(vendor, file, 0)?;
        return Ok(layout);
    }
    check_elf(file)?;
    let header = FileHeader64::<LE>::parse(file)?;
    within(header.shnum(LE, file)? as u64, MAX_SECTIONS, "sections")?;
    let sections = header.sections(LE, file)?;
    if sections.is_empty() {
        return Err(Error::Foreign("an ELF file stripped of its section table"));
    }
    let names = sections.section(header.section_strings_index(LE, file)?)?.data(LE, file)?;
    for (name, vendor) in SECTIONS {
        // A linker merges sections of one name, so the first is the only one.
        let named = |at: u32| names.get(at as usize..).is_some_and(|rest| rest.starts_with(name));
        let section = sections.iter().find(|section| named(section.sh_name(LE)));
        if let Some((start, size)) = section.and_then(|section| section.file_range(LE)) {
            let mut rest = file.get(start as usize..).unwrap_or_default();
            let section = input::take(&mut rest, size, "the section of device code")?;
            layout.modules.extend(scan_section(vendor, section, start as usize)?);
        }
    }
    layout.is_object_file = header.e_type(LE) == elf::ET_REL;
    read_dependencies(file, &sections, &mut layout)?;
    Ok(layout)
}

fn scan_section(vendor: Vendor, section: &[u8], offset: usize) -> Result<Vec<Module>> {
    let (mut rest, mut modules) = (section, Vec::new());
    while input::skip_padding(&mut rest) {
        let offset = offset + section.len() - rest.len();
        modules.push(match vendor {
            Vendor::Cuda => cuda::scan_container(&mut rest, offset)?,
            Vendor::Hip => hip::scan_bundle(&mut rest, offset)?,
        });
    }
    modules.retain(|module| module.targets().next().is_some());
    Ok(modules)
}

fn check_elf(start: &[u8]) -> Result<()> {
    Err(Error::Foreign(match start {
        [0x7f, b'E', b'L', b'F', 2, 1, ..] => return Ok(()),
        [] => "an empty file",
        _ if start.len() < 6 && start.starts_with(&ELFMAG) => return Ok(()),
        _ if start.starts_with(&ELFMAG) => "a 32-bit or big-endian ELF file",
        _ if start.starts_with(b"!<arch>") => "a static library or a package (unpack it with ar)",
        _ if start.starts_with(b"MZ") => "a Windows binary",
        _ if start.starts_with(b"{") => "JSON (a saved report goes after --baseline)",
        _ => "a file of another kind",
    }))
}

fn read_dependencies(
    file: &[u8],
    sections: &SectionTable<'_, FileHeader64<LE>>,
    to: &mut Layout,
) -> Result<()> {
    let Some((entries, strings)) = sections.dynamic(LE, file)? else {
        return Ok(());
    };
    let strings = sections.section(strings)?.data(LE, file)?;
    for entry in entries.iter().take(MAX_DEPENDENCIES) {
        let name = || {
            let rest = strings.get(entry.d_val(LE) as usize..).unwrap_or_default();
            let name = rest.iter().take(MAX_FILE_NAME_BYTES).take_while(|&&byte| byte != 0);
            String::from_utf8_lossy(&Vec::from_iter(name.copied())).into_owned()
        };
        match entry.d_tag(LE) {
            elf::DT_NULL => break,
            elf::DT_NEEDED => to.needed.push(name()),
            elf::DT_SONAME => to.soname = Some(name()),
            _ => {}
        }
    }
    Ok(())
}
