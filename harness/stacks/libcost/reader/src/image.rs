//! Measures one cubin, AMD code object or PTX text.

use std::collections::{HashMap, HashSet};
use std::sync::{LazyLock, Mutex, PoisonError};

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use regex::bytes::Regex;

use super::arch::Target;
use super::{Error, Result, add, names, within};

type Sections<'a> = SectionTable<'a, FileHeader64<LE>>;

const MACHINE_CUDA: u16 = 190;
const MACHINE_AMDGPU: u16 = 224;

/// The bit of `st_other` that tells a CUDA kernel from a device function.
const CUDA_ENTRY: u8 = 0x10;

const MAX_FUNCTIONS: u64 = 20_000_000;
const MAX_SYMBOL_BYTES: u64 = 1 << 30;
/// Names can share bytes, but those of an image are refused beyond this many times its size, so
/// that many symbols with one huge name cannot take quadratic time.
const MAX_NAME_SHARING: usize = 4;

/// What one image holds.
#[derive(Debug)]
pub(crate) struct Image {
    pub target: Target,
    pub text_bytes: u64,
    pub data_bytes: u64,
    pub functions: Vec<Function>,
    /// The source file, if the symbols name exactly one.
    pub source: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Function {
    /// The index of its name in [`Symbols::into_list`].
    pub symbol: u32,
    pub is_kernel: bool,
    pub text_bytes: u64,
}

/// Keeps one copy of each function's name, which most images of a module share.
#[derive(Default)]
pub(crate) struct Symbols(Mutex<SymbolTable>);

#[derive(Default)]
struct SymbolTable {
    indices: HashMap<Box<[u8]>, u32>,
    bytes: u64,
    functions: u64,
}

impl Symbols {
    fn function(&self, name: &[u8], is_kernel: bool, text_bytes: u64) -> Result<Function> {
        let table = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        table.functions += 1;
        within(table.functions, MAX_FUNCTIONS, "functions")?;
        if let Some(&symbol) = table.indices.get(name) {
            return Ok(Function { symbol, is_kernel, text_bytes });
        }
        table.bytes += name.len() as u64;
        within(table.bytes, MAX_SYMBOL_BYTES, "bytes of function names")?;
        let symbol = table.indices.len() as u32;
        table.indices.insert(name.into(), symbol);
        Ok(Function { symbol, is_kernel, text_bytes })
    }

    pub fn into_list(self) -> Vec<Box<[u8]>> {
        let table = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut symbols = Vec::from_iter(table.indices);
        symbols.sort_unstable_by_key(|&(_, index)| index);
        symbols.into_iter().map(|(name, _)| name).collect()
    }
}

impl Image {
    pub fn empty(target: &Target) -> Self {
        Self { target: target.clone(), text_bytes: 0, data_bytes: 0, functions: Vec::new(), source: None }
    }

    pub fn kernels(&self) -> u64 {
        self.functions.iter().filter(|function| function.is_kernel).count() as u64
    }
}

/// PTX names its kernels, but their size is unknown until the driver has compiled them.
pub(crate) fn of_ptx(text: &[u8], target: &Target, symbols: &Symbols) -> Result<Image> {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)\.entry\s+([\w$%]+)\s*(?:\(|\{|\.)").expect("the pattern is valid")
    });
    let mut image = Image { source: names::source_file(text), ..Image::empty(target) };
    // A kernel can be declared before it is defined.
    let mut seen = HashSet::new();
    for found in ENTRY.captures_iter(text) {
        let (_, [name]) = found.extract();
        let line = &text[..found.get_match().start()];
        if !line.trim_ascii_end().ends_with(b".extern") && seen.insert(name) {
            image.functions.push(symbols.function(name, true, 0)?);
        }
    }
    Ok(image)
}

pub(crate) fn of_elf(data: &[u8], target: &Target, symbols: &Symbols) -> Result<Image> {
    let header = FileHeader64::<LE>::parse(data)?;
    let sections = header.sections(LE, data)?;
    let section_names = sections.section(header.section_strings_index(LE, data)?)?.data(LE, data)?;
    let mut reader = Reader {
        data,
        sections,
        section_names,
        symbols,
        name_bytes_left: data.len().saturating_mul(MAX_NAME_SHARING),
        image: Image::empty(target),
    };
    match header.e_machine(LE).0 {
        MACHINE_CUDA => {
            reader.add_cuda_functions()?;
            reader.add_up(&[".nv.constant", ".nv.global"])
        }
        MACHINE_AMDGPU => {
            reader.add_amd_functions()?;
            reader.add_up(&[".rodata", ".data", ".bss"])
        }
        other => {
            let arch = &target.arch;
            Err(Error::Damaged(format!(
                "an image for {arch} has the ELF machine {other}, which is not a GPU"
            )))
        }
    }
}

struct Reader<'a> {
    data: &'a [u8],
    sections: Sections<'a>,
    section_names: &'a [u8],
    symbols: &'a Symbols,
    name_bytes_left: usize,
    image: Image,
}

impl<'a> Reader<'a> {
    /// Each function of a cubin has a section of its own.
    fn add_cuda_functions(&mut self) -> Result<()> {
        let table = self.sections.symbols(LE, self.data, elf::SHT_SYMTAB)?;
        let mut kernels = HashSet::new();
        for (index, symbol) in table.enumerate() {
            if symbol.st_type() == elf::STT_FUNC && symbol.st_other().0 & CUDA_ENTRY != 0 {
                kernels.extend(table.symbol_section(LE, symbol, index)?);
            }
        }
        if !table.is_empty() {
            let strings = self.sections.section(table.string_section())?.data(LE, self.data)?;
            self.image.source = names::source_file(strings);
        }
        for (index, section) in self.sections.enumerate() {
            if let Some(rest) = from(self.section_names, section.sh_name(LE))?.strip_prefix(b".text.") {
                let name = self.name(rest)?;
                let function = self.symbols.function(name, kernels.contains(&index), section.sh_size(LE))?;
                self.image.functions.push(function);
            }
        }
        Ok(())
    }

    /// An AMD kernel `k` has a descriptor `k.kd`.
    fn add_amd_functions(&mut self) -> Result<()> {
        // Only the full table names device functions, but it may have been stripped.
        let mut table = self.sections.symbols(LE, self.data, elf::SHT_SYMTAB)?;
        if table.is_empty() {
            table = self.sections.symbols(LE, self.data, elf::SHT_DYNSYM)?;
        }
        if table.is_empty() {
            return Ok(());
        }
        let strings = self.sections.section(table.string_section())?.data(LE, self.data)?;
        let (mut kernels, mut functions) = (HashSet::new(), Vec::new());
        for symbol in table.iter().filter(|symbol| !symbol.is_undefined(LE)) {
            let name = self.name(from(strings, symbol.st_name(LE))?)?;
            if let Some(kernel) = name.strip_suffix(b".kd") {
                kernels.insert(kernel);
            } else if symbol.st_type() == elf::STT_FUNC {
                functions.push((name, symbol.st_size(LE)));
            }
        }
        for (name, size) in functions {
            self.image.functions.push(self.symbols.function(name, kernels.contains(name), size)?);
        }
        Ok(())
    }

    fn add_up(mut self, data_sections: &[&str]) -> Result<Image> {
        for section in self.sections.iter() {
            let name = from(self.section_names, section.sh_name(LE))?;
            let total = if name.starts_with(b".text\0") || name.starts_with(b".text.") {
                &mut self.image.text_bytes
            } else if data_sections.iter().any(|prefix| name.starts_with(prefix.as_bytes())) {
                &mut self.image.data_bytes
            } else {
                continue;
            };
            // Fails if the section claims bytes that the image does not have.
            section.data(LE, self.data)?;
            add(total, section.sh_size(LE));
        }
        Ok(self.image)
    }

    /// The name at the start of `strings`.
    fn name(&mut self, strings: &'a [u8]) -> Result<&'a [u8]> {
        let name = &strings[..memchr::memchr(0, strings).unwrap_or(strings.len())];
        self.name_bytes_left = (self.name_bytes_left.checked_sub(name.len()))
            .ok_or_else(|| Error::Damaged("an image's names are far longer than the image".into()))?;
        Ok(name)
    }
}

fn from(strings: &[u8], offset: u32) -> Result<&[u8]> {
    strings
        .get(offset as usize..)
        .ok_or_else(|| Error::Damaged("a name lies outside its string table".into()))
}
