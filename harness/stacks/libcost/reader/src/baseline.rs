//! The earlier build that a report compares with: a library, or the JSON that was saved of one.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use rankle_text::output::SCHEMA;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::arch::Form;
use super::{Arch, Cost, Error, Family, Library, Result, View, add, names};

const MAX_SAVED_BYTES: u64 = 1 << 30;

/// An earlier build.
#[derive(Debug)]
pub enum Baseline {
    /// The build itself.
    Library(Library),
    /// What `--json` printed for it.
    Saved(SavedReport),
}

/// The rows of an earlier report.
#[derive(Debug)]
pub struct SavedReport {
    rows: Vec<SavedRow>,
}

/// A [`Cost`] of the baseline. A report of release 0.1.0 does not give the counts for every device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub arch: Arch,
    pub images: Option<u64>,
    pub jit_images: Option<u64>,
    pub kernels: Option<u64>,
    pub text_bytes: Option<u64>,
    pub data_bytes: Option<u64>,
    // This makes the field a required one, though it may be null.
    #[serde(deserialize_with = "Option::deserialize")]
    pub estimated_bytes: Option<u64>,
    pub jit_modules: Option<u64>,
}

/// A group beyond the largest, as its name, functions and bytes of code.
pub(crate) type BriefFamily = (String, u64, u64);

#[derive(Debug, Deserialize)]
struct SavedRow {
    #[serde(flatten)]
    totals: Totals,
    #[serde(default)]
    loads: Vec<Arch>,
    #[serde(default)]
    built_for: Vec<Arch>,
    /// The view, or `None` in release 0.1.0, whose counts covered only the code built for `arch`.
    by: Option<View>,
    #[serde(rename = "match")]
    pattern: Option<String>,
    #[serde(default)]
    families: Vec<Family>,
    #[serde(default)]
    other_families: Vec<BriefFamily>,
    family_count: Option<usize>,
}

/// What the baseline has for one device.
pub(crate) struct Before {
    pub totals: Totals,
    /// The groups, or `None` if they were saved from another view.
    pub families: Option<Vec<Family>>,
    pub has_all_families: bool,
}

impl Baseline {
    pub(crate) fn architectures(&self) -> Vec<&Arch> {
        match self {
            Self::Library(library) => library.architectures().collect(),
            Self::Saved(saved) => saved.architectures().collect(),
        }
    }
}

impl From<Cost> for Totals {
    fn from(cost: Cost) -> Self {
        Self {
            arch: cost.arch,
            images: Some(cost.images),
            jit_images: Some(cost.jit_images),
            kernels: Some(cost.kernels),
            text_bytes: Some(cost.text_bytes),
            data_bytes: Some(cost.data_bytes),
            estimated_bytes: cost.estimated_bytes,
            jit_modules: Some(cost.jit_modules),
        }
    }
}

impl SavedReport {
    /// Opens a saved report. Returns `None` for a folder, or a file whose name and start are not JSON's. A pipe is
    /// taken for JSON.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let open = || {
            let kind = fs::metadata(path)?.file_type();
            let is_named_json = path.extension().is_some_and(|it| it == "json" || it == "jsonl");
            if kind.is_dir() || kind.is_file() && !is_named_json && !starts_like_json(File::open(path)?) {
                return Ok(None);
            }
            Self::read(File::open(path)?).map(Some)
        };
        open().map_err(|error| error.in_file(path))
    }

    /// Reads one object a line, or the same as `jq` prints it, with or without an array around it.
    pub fn read(source: impl Read) -> Result<Self> {
        let bad = |error: serde_json::Error| Error::BadSavedReport(error.to_string());
        let mut rows = Vec::new();
        for value in serde_json::Deserializer::from_str(&rankle_text::input::read(source, MAX_SAVED_BYTES)?)
            .into_iter()
        {
            let objects = match value.map_err(bad)? {
                Value::Array(objects) => objects,
                object => vec![object],
            };
            for object in objects {
                if let Some(schema) = object["schema"].as_u64().filter(|&schema| schema > SCHEMA.into()) {
                    return Err(Error::Unsupported(format!("schema {schema}, from a newer rankle")));
                }
                rows.push(SavedRow::deserialize(object).map_err(bad)?);
            }
        }
        if rows.is_empty() {
            return Err(Error::BadSavedReport("it has no rows".into()));
        }
        Ok(Self { rows })
    }

    /// The devices that it has a row for.
    pub fn architectures(&self) -> impl Iterator<Item = &Arch> {
        self.rows.iter().map(|row| &row.totals.arch)
    }

    /// Returns the baseline for `device`, or `None` if no row is for it or for a device that loads the same code.
    pub(crate) fn on(&self, device: &Arch, view: View, pattern: Option<&str>) -> Option<Before> {
        let known = self.rows.iter().flat_map(|row| row.built_for.iter().chain(&row.loads));
        let known: BTreeSet<_> = known.collect();
        let usable_on = |device| Vec::from_iter(known.iter().filter(|it| it.runs_on(device, Form::Compiled)));
        let usable = usable_on(device);
        let row = (self.rows.iter().find(|row| row.totals.arch == *device)).or_else(|| {
            self.rows.iter().find(|row| !usable.is_empty() && usable_on(&row.totals.arch) == usable)
        })?;
        let mut totals = if row.by.is_some() { row.totals.clone() } else { self.loaded_totals(row) };
        totals.arch = device.clone();
        if (row.by.unwrap_or_default(), row.pattern.as_deref()) != (view, pattern) {
            return Some(Before { totals, families: None, has_all_families: false });
        }
        let others = row.other_families.iter().map(|(name, functions, text_bytes)| Family {
            name: name.clone(),
            functions: *functions,
            text_bytes: *text_bytes,
            ..Family::default()
        });
        let mut families = Vec::from_iter(row.families.iter().cloned().chain(others));
        let has_all_families = match row.family_count {
            Some(count) => families.len() == count,
            None => {
                families = comparable_families(row, totals.text_bytes);
                sum(families.iter().map(|family| Some(family.text_bytes))) == totals.text_bytes
            }
        };
        Some(Before { totals, families: Some(families), has_all_families })
    }

    /// For a row of release 0.1.0: the counts of the architectures that it loads, if they add up to its estimate.
    fn loaded_totals(&self, row: &SavedRow) -> Totals {
        let rows = self.rows.iter().map(|row| &row.totals);
        let loaded = Vec::from_iter(rows.filter(|totals| row.loads.contains(&totals.arch)));
        let total = |field: fn(&Totals) -> Option<u64>| sum(loaded.iter().map(|totals| field(totals)));
        let bytes = sum([total(|it| it.text_bytes), total(|it| it.data_bytes)]);
        let checked = |field| total(field).filter(|_| bytes == row.totals.estimated_bytes);
        Totals {
            images: checked(|it| it.images),
            kernels: checked(|it| it.kernels),
            text_bytes: checked(|it| it.text_bytes),
            data_bytes: checked(|it| it.data_bytes),
            ..row.totals.clone()
        }
    }
}

/// The families of a row of release 0.1.0 under today's names, where their sizes mean the same.
fn comparable_families(row: &SavedRow, text_bytes: Option<u64>) -> Vec<Family> {
    let is_whole = sum(row.families.iter().map(|family| Some(family.text_bytes))) == text_bytes;
    let mut families = BTreeMap::<String, Family>::new();
    for old in row.families.iter().filter(|_| row.loads.len() <= 1) {
        let mut name = names::without_noise(&old.name);
        // That release charged CUB's instances to nobody, and left some names mangled.
        if names::is_in_template_library(&name) || name.starts_with("_Z") {
            continue;
        }
        // That release split a template by a library's type in its first argument, so a short list can lack some
        // parts.
        match name.split_once('<') {
            Some(_) if !is_whole => continue,
            Some((outer, inner)) if names::is_in_template_library(inner) => name = format!("{outer}<...>"),
            _ => {}
        }
        let family = families.entry(name.clone()).or_insert(Family { name, ..Family::default() });
        add(&mut family.functions, old.functions);
        add(&mut family.text_bytes, old.text_bytes);
    }
    families.into_values().collect()
}

fn sum(values: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    values.into_iter().try_fold(0_u64, |total, value| total.checked_add(value?))
}

fn starts_like_json(file: File) -> bool {
    let mut start = Vec::new();
    // A binary file may fail to decode, which also gives the answer.
    let _ = rankle_text::input::decode(file).and_then(|text| text.take(256).read_to_end(&mut start));
    matches!(start.trim_ascii_start().first(), Some(b'{' | b'['))
}
