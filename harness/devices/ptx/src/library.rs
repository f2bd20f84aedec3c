//! The PTX modules of one fat binary, and which of them defines a symbol.
//!
//! NCCL has over a hundred modules and 100 MB of text, of which a job needs three. So modules are searched only
//! until a symbol is found, and only those that are used stay unpacked.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use memchr::memmem;
use rankle_fatbin::{Damaged, Entry, Kind, Payload, take_container, unpack_lz4};
use rankle_kernels::{Fault, Result};

use crate::syntax::{Head, Module, Tokens};

/// The PTX that is preferred when a container has several.
const ARCHITECTURE: u32 = 90;

/// Code as a program hands it to the driver.
#[derive(Debug)]
pub struct Library(Mutex<Modules>);

#[derive(Debug, Default)]
struct Modules {
    /// Each module's entry in its fat binary.
    entries: Vec<Cow<'static, [u8]>>,
    parsed: HashMap<usize, Arc<Module>>,
    /// The modules whose symbols are not in `definitions` yet.
    unsearched: Vec<usize>,
    definitions: HashMap<String, usize>,
}

impl Library {
    /// A library of one module.
    pub fn from_text(text: String) -> Result<Self> {
        let parsed = HashMap::from([(0, Arc::new(Module::parse(text)?))]);
        Ok(Self(Mutex::new(Modules { parsed, ..Modules::default() })))
    }

    /// A library with the PTX of these containers, which the device linker has linked together. It reads them when
    /// it needs to, until [`Library::copy_containers`].
    pub fn from_containers(containers: impl IntoIterator<Item = &'static [u8]>) -> Result<Self> {
        let mut entries = Vec::new();
        for container in containers {
            entries.extend(best_entry(container).map_err(damaged)?.map(Cow::Borrowed));
        }
        let unsearched = Vec::from_iter(0..entries.len());
        Ok(Self(Mutex::new(Modules { entries, unsearched, ..Modules::default() })))
    }

    /// Copies what it needs of the containers, whose memory can then go away.
    pub fn copy_containers(&self) {
        for entry in &mut self.lock().entries {
            entry.to_mut();
        }
    }

    pub(crate) fn module(&self, number: usize) -> Result<Arc<Module>> {
        self.lock().module(number)
    }

    /// The module that defines a kernel, or a function or variable that other modules can use.
    pub(crate) fn find(&self, name: &str, is_function: bool) -> Result<Option<usize>> {
        let mut modules = self.lock();
        match modules.entries.len().max(modules.parsed.len()) {
            0 => Err(Fault::unsupported(
                "its fat binary has no PTX, which is all that the virtual GPU runs; \
                 build it with `-gencode arch=compute_90,code=compute_90`",
            )),
            1 => Ok(modules.module(0)?.item(name).map(|_| 0)),
            _ => modules.search(name, is_function),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Modules> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Modules {
    fn module(&mut self, number: usize) -> Result<Arc<Module>> {
        if !self.parsed.contains_key(&number) {
            let mut buffer = Vec::new();
            let text = str::from_utf8(unpack(&self.entries[number], &mut buffer)?);
            let text = text.map_err(|error| Fault::unsupported(format!("its PTX is not text: {error}")))?;
            self.parsed.insert(number, Arc::new(Module::parse(text.trim_end_matches('\0').to_owned())?));
        }
        Ok(self.parsed[&number].clone())
    }

    fn search(&mut self, name: &str, is_function: bool) -> Result<Option<usize>> {
        // Variables that modules share, such as tables of functions, tend to be in small modules.
        let order = |&number: &usize| if is_function { number } else { self.entries[number].len() };
        self.unsearched.sort_by_key(|number| std::cmp::Reverse(order(number)));
        let mut buffer = Vec::new();
        while !self.definitions.contains_key(name)
            && let Some(number) = self.unsearched.pop()
        {
            for defined in defined_names(unpack(&self.entries[number], &mut buffer)?) {
                self.definitions.entry(defined).or_insert(number);
            }
        }
        Ok(self.definitions.get(name).copied())
    }
}

/// Finds the kernels and the public symbols of a module from nvcc, where each begins a line.
fn defined_names(text: &[u8]) -> impl Iterator<Item = String> {
    memmem::find_iter(text, b"\n.").filter_map(|newline| {
        let rest = &text[newline + 1..];
        [".visible", ".weak", ".common", ".entry"].iter().find(|word| rest.starts_with(word.as_bytes()))?;
        let line = str::from_utf8(&rest[..memchr::memchr(b'\n', rest)?]).ok()?;
        // A prototype has its semicolon after its parameters.
        let is_prototype = line.contains(".func") && rest[memchr::memchr2(b';', b'{', rest)?] == b';';
        Some(Head::parse(&mut Tokens::new(line)).ok().filter(|_| !is_prototype)?.name.to_owned())
    })
}

/// The newest PTX that the device would take, or else the oldest.
fn best_entry(mut container: &[u8]) -> std::result::Result<Option<&[u8]>, Damaged> {
    let (mut entries, mut found) = (take_container(&mut container)?, Vec::new());
    while !entries.is_empty() {
        let from_entry = entries;
        let entry = Entry::take(&mut entries)?;
        if entry.kind() == Some(Kind::Ptx) {
            found.push((entry.architecture(), &from_entry[..from_entry.len() - entries.len()]));
        }
    }
    let distance = |architecture: u32| (architecture > ARCHITECTURE, architecture.abs_diff(ARCHITECTURE));
    Ok(found.into_iter().min_by_key(|(architecture, _)| distance(*architecture)).map(|(_, entry)| entry))
}

fn unpack<'a>(mut entry: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
    const WHAT: &str = "its PTX";
    match Entry::take(&mut entry).and_then(|entry| entry.payload(WHAT)).map_err(damaged)? {
        Payload::Plain(text) => Ok(text),
        Payload::Lz4(block, size) => unpack_lz4(block, size, buffer, WHAT).map_err(damaged),
        Payload::Zstd(..) => Err(Fault::unsupported(
            "its PTX is compressed with Zstandard; build it with `--compress-mode speed` or `--no-compress`",
        )),
    }
}

fn damaged(error: Damaged) -> Fault {
    Fault::unsupported(format!("its fat binary is damaged: {error}"))
}
