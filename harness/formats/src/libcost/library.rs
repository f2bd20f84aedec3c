//! The device code of a library, added up by architecture.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::mem;
use std::path::Path;

use serde::Serialize;

use super::arch::Form;
use super::image::Image;
use super::{Arch, Error, Result, host, within};

const MAX_ARCHITECTURES: u64 = 128;
const MAX_TARGET_SETS: u64 = 1024;
/// Functions of further families, over all architectures, are added up under [`OTHERS`].
const MAX_FAMILIES: usize = 200_000;
const OTHERS: &str = "(others)";

/// What a library holds for one architecture.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// The architecture.
    pub arch: Arch,
    /// Cubins or code objects.
    pub images: u64,
    /// PTX or SPIR-V images, which the driver compiles where it finds no other.
    pub jit_images: u64,
    /// Entry points. Device functions are not counted.
    pub kernels: u64,
    /// Machine code, of kernels and device functions.
    pub text_bytes: u64,
    /// Constants and global variables.
    pub data_bytes: u64,
    /// The code and data that a device of this architecture loads eagerly, with compatible code
    /// for other architectures. A lower bound; `None` if the driver would compile all of it.
    pub estimated_bytes: Option<u64>,
    /// Modules that the driver would compile for such a device, which the estimate leaves out.
    pub jit_modules: u64,
}

/// The instances of one template, or one plain function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Family {
    /// The demangled name, with template arguments left out.
    pub name: String,
    /// Kernels and device functions.
    pub functions: u64,
    /// Kernels alone.
    pub kernels: u64,
    /// Machine code.
    pub text_bytes: u64,
}

/// The bytes that each alternative of a module would load. The driver picks one.
type Module = BTreeMap<(Arch, Form), u64>;

/// The device code of a library.
#[derive(Debug)]
pub struct Library {
    costs: BTreeMap<Arch, Cost>,
    families: BTreeMap<Arch, BTreeMap<String, Family>>,
    family_count: usize,
    /// Modules with the same alternatives, counted and added up.
    modules: BTreeMap<Vec<(Arch, Form)>, (u64, Module)>,
    current: Module,
}

impl Library {
    /// Reads a shared library, an executable, an object file or a bare fat binary.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        if !fs::metadata(&path)?.is_file() {
            return Err(Error::Foreign("a folder, a pipe or a device"));
        }
        Self::read(File::open(path)?)
    }

    /// As [`Library::open`], from any source.
    pub fn read(file: impl Read + Seek) -> Result<Self> {
        let mut library = Self {
            costs: BTreeMap::new(),
            families: BTreeMap::new(),
            family_count: 0,
            modules: BTreeMap::new(),
            current: Module::new(),
        };
        host::read(file, &mut library)?;
        if library.costs.is_empty() {
            return Err(Error::NoDeviceCode);
        }
        Ok(library)
    }

    /// The architectures that the library has code for.
    pub fn architectures(&self) -> impl Iterator<Item = &Arch> {
        self.costs.keys()
    }

    /// The cost on `device`, which need not be one of [`Library::architectures`].
    pub fn cost(&self, device: &Arch) -> Result<Cost> {
        let own = self.costs.get(device).cloned();
        let mut cost = own.unwrap_or_else(|| Cost::nothing(device.clone()));
        for (count, (_, form), bytes) in self.loaded_on(device) {
            match form {
                Form::Compiled => add(cost.estimated_bytes.get_or_insert(0), bytes),
                Form::Jit => cost.jit_modules += count,
            }
        }
        if cost.estimated_bytes.is_none() && cost.jit_modules == 0 {
            let names: Vec<_> = self.architectures().map(Arch::to_string).collect();
            return Err(Error::NoCodeFor { arch: device.clone(), available: names.join(", ") });
        }
        Ok(cost)
    }

    /// The families built for `arch`, largest first.
    pub fn families(&self, arch: &Arch) -> Vec<Family> {
        let named = self.families.get(arch).into_iter().flatten();
        let mut families: Vec<_> = named.map(|(_, family)| family.clone()).collect();
        families.sort_by_key(|family| Reverse(family.text_bytes));
        families
    }

    /// The architectures whose code `device` loads.
    pub(super) fn sources(&self, device: &Arch) -> BTreeSet<&Arch> {
        let loaded = self.loaded_on(device);
        loaded.map(|(_, (arch, _), _)| arch).collect()
    }

    /// The driver's choice in each group of modules: compiled code first, then the newest.
    fn loaded_on(&self, device: &Arch) -> impl Iterator<Item = (u64, &(Arch, Form), u64)> {
        self.modules.values().filter_map(move |(count, module)| {
            let (target, &bytes) = module
                .iter()
                .filter(|((arch, form), _)| arch.runs_on(device, *form))
                .max_by_key(|((arch, form), _)| (Reverse(*form), arch))?;
            Some((*count, target, bytes))
        })
    }

    /// Runs `read`, and takes the images that it adds as the alternatives of one module.
    pub(super) fn add_module(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        read(self)?;
        let module = mem::take(&mut self.current);
        let targets = module.keys().cloned().collect();
        let (count, totals) = self.modules.entry(targets).or_default();
        *count += 1;
        for (target, bytes) in module {
            add(totals.entry(target).or_default(), bytes);
        }
        let sets = self.modules.len() as u64;
        within(sets, MAX_TARGET_SETS, "different sets of architectures")
    }

    pub(super) fn add_image(&mut self, arch: Arch, image: &Image) -> Result<()> {
        let cost = self.cost_mut(&arch)?;
        cost.images += 1;
        cost.kernels += image.kernels;
        add(&mut cost.text_bytes, image.text_bytes);
        add(&mut cost.data_bytes, image.data_bytes);
        let loaded = self.current.entry((arch, Form::Compiled)).or_default();
        add(loaded, image.text_bytes.saturating_add(image.data_bytes));
        Ok(())
    }

    pub(super) fn add_jit_image(&mut self, arch: Arch) -> Result<()> {
        self.cost_mut(&arch)?.jit_images += 1;
        self.current.insert((arch, Form::Jit), 0);
        Ok(())
    }

    pub(super) fn add_function(&mut self, arch: &Arch, mut name: String, kernel: bool, size: u64) {
        let families = self.families.entry(arch.clone()).or_default();
        if self.family_count >= MAX_FAMILIES && !families.contains_key(&name) {
            name = OTHERS.into();
        }
        let family = families.entry(name).or_insert_with_key(|name| {
            self.family_count += 1;
            Family { name: name.clone(), ..Family::default() }
        });
        family.functions += 1;
        family.kernels += u64::from(kernel);
        add(&mut family.text_bytes, size);
    }

    fn cost_mut(&mut self, arch: &Arch) -> Result<&mut Cost> {
        let count = self.costs.len() + usize::from(!self.costs.contains_key(arch));
        within(count as u64, MAX_ARCHITECTURES, "architectures")?;
        let entry = self.costs.entry(arch.clone());
        Ok(entry.or_insert_with(|| Cost::nothing(arch.clone())))
    }
}

impl Cost {
    pub(super) fn nothing(arch: Arch) -> Self {
        Self {
            arch,
            images: 0,
            jit_images: 0,
            kernels: 0,
            text_bytes: 0,
            data_bytes: 0,
            estimated_bytes: None,
            jit_modules: 0,
        }
    }
}

/// Sizes come from the file, so their sums can overflow.
fn add(total: &mut u64, bytes: u64) {
    *total = total.saturating_add(bytes);
}
