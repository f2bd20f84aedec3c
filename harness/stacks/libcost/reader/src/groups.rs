//! Adds up the functions that a device loads: by family, kernel, module or namespace.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::str::FromStr;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::library::Module;
use super::{Arch, Error, Library, add, names, work};

/// How functions are grouped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum View {
    /// All instances of one template. Those of CUB or Thrust go to the user's type in their arguments.
    #[default]
    Family,
    /// Each function on its own.
    Kernel,
    /// The source file.
    Module,
    /// The namespace of the family.
    Namespace,
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Family => "family",
            Self::Kernel => "kernel",
            Self::Module => "module",
            Self::Namespace => "namespace",
        })
    }
}

impl FromStr for View {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let views = [Self::Family, Self::Kernel, Self::Module, Self::Namespace];
        views.into_iter().find(|view| view.to_string() == text).ok_or_else(|| Error::BadView(text.into()))
    }
}

/// A group of functions: a family, or what another [`View`] puts together.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Family {
    /// Its demangled name.
    pub name: String,
    /// Kernels and device functions.
    pub functions: u64,
    /// Kernels alone.
    pub kernels: u64,
    /// Machine code.
    pub text_bytes: u64,
    /// In the view by family: the library templates whose instances were charged to it, largest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub via: Vec<String>,
}

/// The group of each function of a library. Symbols are demangled once, for all devices.
pub(crate) struct Grouping<'a> {
    library: &'a Library,
    view: View,
    /// The file in a pattern that was pasted from a table: `sort.cu` for `sort.cu: cub::Sort<...>`.
    pasted_file: Option<&'a str>,
    by_symbol: Vec<SymbolLabel>,
    by_module: Vec<ModuleLabel>,
}

struct SymbolLabel {
    group: String,
    via: Option<String>,
    /// Whether it is a library's template with nothing of the user's in its arguments.
    is_unowned: bool,
    matches: bool,
    /// Whether it matches in the pasted file alone.
    matches_in_file: bool,
}

struct ModuleLabel {
    group: String,
    matches: bool,
}

impl<'a> Grouping<'a> {
    pub fn new(library: &'a Library, view: View, pattern: Option<&'a Regex>) -> Self {
        let (pasted_file, pasted_family) = pattern.and_then(|it| it.as_str().split_once(": ")).unzip();
        let by_symbol = work::map(&library.symbols, |(), symbol| {
            let names = names::of(symbol);
            // A name that is pasted from a table matches too, whatever its brackets mean in a pattern.
            let matches = pattern.is_none_or(|pattern| {
                let found_in = |name: &String| pattern.is_match(name) || name.contains(pattern.as_str());
                [&names.kernel, &names.family].into_iter().any(found_in)
                    || [names.namespace.as_bytes(), symbol].contains(&pattern.as_str().as_bytes())
            });
            let is_unowned = names::is_in_template_library(&names.family);
            let matches_in_file = pasted_family == Some(&names.family);
            let (group, via) = match view {
                View::Family => (names.family, names.via),
                View::Kernel => (names.kernel, None),
                View::Module => (String::new(), None),
                View::Namespace => (names.namespace, None),
            };
            SymbolLabel { group, via, is_unowned, matches, matches_in_file }
        });
        Self { library, view, pasted_file, by_symbol, by_module: module_labels(library, pattern) }
    }

    /// The groups that `device` loads, largest first.
    pub fn on(&self, device: &Arch) -> Vec<Family> {
        let mut groups = HashMap::<Cow<str>, (Family, BTreeMap<&str, u64>)>::new();
        for (index, image) in self.library.loaded_on(device) {
            let (module, source) = (&self.by_module[index], self.library.modules[index].source_file());
            for function in &image.functions {
                let symbol = &self.by_symbol[function.symbol as usize];
                let name: Cow<str> = match (self.view, source) {
                    (View::Module, _) => Cow::from(&module.group),
                    // A library template with no user type, such as a sort of integers, is charged to the file that
                    // instantiates it.
                    (View::Family, Some(source)) if symbol.is_unowned => {
                        format!("{source}: {}", symbol.group).into()
                    }
                    _ => Cow::from(&symbol.group),
                };
                if !(symbol.matches || module.matches || symbol.matches_in_file && source == self.pasted_file)
                {
                    continue;
                }
                let (group, via) = groups.entry(name).or_default();
                group.functions += 1;
                group.kernels += u64::from(function.is_kernel);
                add(&mut group.text_bytes, function.text_bytes);
                if let Some(template) = &symbol.via {
                    add(via.entry(template).or_default(), function.text_bytes);
                }
            }
        }
        let mut groups = Vec::from_iter(groups.into_iter().map(|(name, (group, via))| {
            let mut via = Vec::from_iter(via);
            via.sort_by_key(|&(_, bytes)| Reverse(bytes));
            Family { name: name.into(), via: via.into_iter().map(|(name, _)| name.into()).collect(), ..group }
        }));
        groups.sort_by(|a, b| (b.text_bytes, b.kernels, &a.name).cmp(&(a.text_bytes, a.kernels, &b.name)));
        groups
    }
}

/// A module is matched by its whole name only, or `sort` would select every kernel of `sort.cu`.
fn module_labels(library: &Library, pattern: Option<&Regex>) -> Vec<ModuleLabel> {
    let whole = pattern.and_then(|pattern| Regex::new(&format!("^(?:{pattern})$")).ok());
    let is_selected = |name: &str| {
        pattern.is_some_and(|it| it.as_str() == name) || whole.as_ref().is_some_and(|it| it.is_match(name))
    };
    let mut uses = HashMap::<String, usize>::new();
    let label = |(module, source): (&Module, String)| {
        let file = &library.files[module.file];
        let mut name = if library.files.len() > 1 { format!("{file}: {source}") } else { source.clone() };
        // Files in different folders can have the same name.
        let count = uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count > 1 {
            name += &format!(" #{count}");
        }
        let matches = is_selected(&name) || is_selected(file) || is_selected(&source);
        ModuleLabel { group: name, matches }
    };
    let sources = work::map(&library.modules, |(), module| name_of(module, library));
    library.modules.iter().zip(sources).map(label).collect()
}

/// A module that does not name its source file is known by its largest kernel.
fn name_of(module: &Module, library: &Library) -> String {
    let symbol = |index: u32| &library.symbols[index as usize];
    let functions = module.images.iter().flat_map(|image| &image.functions);
    match (module.source_file(), functions.max_by_key(|it| (it.is_kernel, it.text_bytes, symbol(it.symbol))))
    {
        (Some(source), _) => source.to_owned(),
        (None, Some(largest)) => format!("module with {}", names::of(symbol(largest.symbol)).family),
        (None, None) => "module without functions".into(),
    }
}
