//! Measured device code, and what a device loads of it.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use serde::Serialize;

use super::arch::{Form, Target};
use super::groups::Grouping;
use super::image::Image;
use super::{Arch, Contents, Error, Family, Result, View, add};

/// What one device loads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// The device's architecture.
    pub arch: Arch,
    /// Cubins or code objects.
    pub images: u64,
    /// The PTX or SPIR-V images that were built for this architecture, loaded or not.
    pub jit_images: u64,
    /// Entry points, with those in PTX that the driver would compile. Device functions are not counted.
    pub kernels: u64,
    /// Machine code, of kernels and device functions.
    pub text_bytes: u64,
    /// Constants and global variables.
    pub data_bytes: u64,
    /// The code and data together. A lower bound; `None` if the driver would compile all of it.
    pub estimated_bytes: Option<u64>,
    /// Modules that the driver would compile for such a device, which the estimate leaves out.
    pub jit_modules: u64,
}

/// What one device loads from one of several files.
#[derive(Debug, Default, Serialize)]
pub(crate) struct FileCost {
    pub name: String,
    pub kernels: u64,
    pub text_bytes: u64,
    pub data_bytes: u64,
}

#[derive(Debug)]
pub(crate) struct Module {
    /// An index into [`Library::files`].
    pub file: usize,
    pub source: Option<String>,
    pub targets: Vec<Target>,
    /// Only those that were measured.
    pub images: Vec<Image>,
}

impl Module {
    /// From a header, or else from the symbols.
    pub fn source_file(&self) -> Option<&str> {
        self.source.as_deref().or_else(|| self.images.iter().find_map(|image| image.source.as_deref()))
    }
}

/// The device code of a library, or of several that are loaded together.
#[derive(Debug)]
pub struct Library {
    pub(crate) files: Vec<String>,
    pub(crate) modules: Vec<Module>,
    pub(crate) symbols: Vec<Box<[u8]>>,
    pub(crate) architectures: BTreeSet<Arch>,
    pub(crate) missing_dependencies: Vec<String>,
}

impl Library {
    /// Measures every image of a library, a wheel or a folder. [`Contents`] can leave some out.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Contents::open(&[path], &())?.measure_all()
    }

    /// Measures every image of one ELF file or fat binary.
    pub fn read(mut file: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Contents::of_bytes(bytes)?.measure_all()
    }

    /// The architectures that the library has code for.
    pub fn architectures(&self) -> impl Iterator<Item = &Arch> {
        self.architectures.iter()
    }

    /// The cost on `device`, which need not be one of [`Library::architectures`].
    pub fn cost(&self, device: &Arch) -> Result<Cost> {
        let cost = self.cost_or_nothing(device);
        if cost.estimated_bytes.is_none() && cost.jit_modules == 0 {
            let names: Vec<_> = self.architectures().map(Arch::to_string).collect();
            return Err(Error::NoCodeFor { arch: device.clone(), available: names.join(", ") });
        }
        Ok(cost)
    }

    /// The families that `device` loads, largest first.
    pub fn families(&self, device: &Arch) -> Vec<Family> {
        Grouping::new(self, View::Family, None).on(device)
    }

    pub(crate) fn cost_or_nothing(&self, device: &Arch) -> Cost {
        let targets = self.modules.iter().flat_map(|module| &module.targets);
        let mut cost = Cost {
            arch: device.clone(),
            images: 0,
            jit_images: targets.filter(|it| it.form == Form::Jit && it.arch == *device).count() as u64,
            kernels: 0,
            text_bytes: 0,
            data_bytes: 0,
            estimated_bytes: None,
            jit_modules: 0,
        };
        for (_, image) in self.loaded_on(device) {
            match image.target.form {
                Form::Compiled => cost.images += 1,
                Form::Jit => cost.jit_modules += 1,
            }
            cost.kernels += image.kernels();
            add(&mut cost.text_bytes, image.text_bytes);
            add(&mut cost.data_bytes, image.data_bytes);
        }
        cost.estimated_bytes = (cost.images > 0).then(|| cost.text_bytes.saturating_add(cost.data_bytes));
        cost
    }

    /// The files' shares of the cost on `device`, largest first.
    pub(crate) fn file_costs(&self, device: &Arch) -> Vec<FileCost> {
        let nothing = |name: &String| FileCost { name: name.clone(), ..FileCost::default() };
        let mut costs: Vec<_> = self.files.iter().map(nothing).collect();
        for (module, image) in self.loaded_on(device) {
            let cost = &mut costs[self.modules[module].file];
            cost.kernels += image.kernels();
            add(&mut cost.text_bytes, image.text_bytes);
            add(&mut cost.data_bytes, image.data_bytes);
        }
        costs.sort_by_key(|cost| std::cmp::Reverse(cost.text_bytes.saturating_add(cost.data_bytes)));
        costs
    }

    /// The images that `device` loads, each with the index of its module.
    pub(crate) fn loaded_on(&self, device: &Arch) -> impl Iterator<Item = (usize, &Image)> {
        self.modules.iter().enumerate().flat_map(move |(index, module)| {
            let chosen = Target::chosen(&module.targets, device);
            let images = module.images.iter().filter(move |image| Some(&image.target) == chosen);
            images.map(move |image| (index, image))
        })
    }
}
