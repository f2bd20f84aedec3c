//! Builds a bundle from a record.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rankle::privacy::{Anonymizer, Author, Mask, Secrets, masked, masked_file};
use rankle::workload::Workload;
use rankle::{Config, Given, Record, judge};
use rankle_protocol::fault::Effect;
use rankle_protocol::layout::JobDir;
use rankle_toolchain::Source;
use rankle_toolchain::packaged::{Archive, Folder, packages_of, platform};

use crate::archive::{Collection, File, Files};
use crate::manifest::{Death, FORMAT, Manifest};
use crate::program_files::ProgramFiles;
use crate::{Bundle, CASE, MANIFEST, RECORD, SUMMARY, summary};

/// What is masked in a bundle. A bundle that stays with its user has no anonymizer.
pub struct Privacy {
    pub secrets: Secrets,
    pub anonymizer: Option<Anonymizer>,
}

impl Privacy {
    fn apply<'a>(
        &self,
        bytes: &'a [u8],
        how: impl for<'b> Fn(&dyn Mask, &'b [u8]) -> Cow<'b, [u8]>,
    ) -> Cow<'a, [u8]> {
        let without_secrets = how(&self.secrets, bytes);
        match self.anonymizer.as_ref().map(|anonymizer| how(anonymizer, &without_secrets)) {
            Some(Cow::Owned(changed)) => changed.into(),
            _ => without_secrets,
        }
    }
}

impl Mask for Privacy {
    fn in_text<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        self.apply(text, |mask, text| mask.in_text(text))
    }

    fn in_program<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.apply(bytes, |mask, bytes| mask.in_program(bytes))
    }

    fn in_name<'a>(&self, name: &'a [u8]) -> Cow<'a, [u8]> {
        self.apply(name, |mask, name| mask.in_name(name))
    }
}

impl Bundle {
    /// Builds a bundle of `record` for other people. The `added` files and folders join those of the program.
    pub fn of(record: &Record, added: &[PathBuf], config: &Config) -> Result<Self> {
        let (mut anonymizer, mut here) = (Anonymizer::default(), Author::here());
        record.add_names_to(&mut anonymizer);
        (here.cache, here.working_folder) = (config.cache.root().into(), PathBuf::new());
        anonymizer.add_author(&here);
        Self::gather(record, added, config, Some(anonymizer))
    }

    /// Builds the bundle for replaying one's own record. It includes private files, so it must not be shared.
    pub fn for_owner(record: &Record, config: &Config) -> Result<Self> {
        Self::gather(record, &[], config, None)
    }

    fn gather(
        record: &Record,
        added: &[PathBuf],
        config: &Config,
        anonymizer: Option<Anonymizer>,
    ) -> Result<Self> {
        let mut record = record.clone();
        let control = record.load_control().context("cannot read the record's control")?;
        let result = judge(&record, control.as_ref());
        let mut privacy = Privacy { secrets: record.secrets(), anonymizer };
        for control in control.iter() {
            privacy.secrets.extend(&control.secrets());
            privacy.anonymizer.iter_mut().for_each(|anonymizer| control.add_names_to(anonymizer));
        }
        (record.control, record.given) =
            (control.as_ref().map(|_| "../control".into()), Some(given(&record)));

        let mut files = Collection::default();
        let stored = add_record(&mut files, &record, RECORD, &privacy)?;
        control
            .iter()
            .try_for_each(|control| add_record(&mut files, control, "control", &privacy).map(drop))?;

        let mut case = stored.case.clone();
        case.toolchains = vec![stored.toolchain.name.clone()];
        let program = match &record.case.workload {
            Workload::Program(_) => ProgramFiles::add(&mut files, &record, &mut case, added, &privacy)?,
            _ if added.is_empty() => ProgramFiles::default(),
            _ => bail!("files can only be added to a record of your own program"),
        };
        let pins = pins(&record, config);
        let no_pins = pins
            .is_none()
            .then(|| format!("the exact builds of {}, which is no longer installed", stored.toolchain.name));
        let mut left_out = [case.lacking(|_| false), program.left_out, Vec::from_iter(no_pins)].concat();
        left_out.sort();
        left_out.dedup();

        let seed =
            |effect: &Effect| if let Effect::Random { seed, .. } = effect { Some(*seed) } else { None };
        let manifest = Manifest {
            format: FORMAT,
            rankle: env!("CARGO_PKG_VERSION").into(),
            platform: platform().into(),
            toolchain: stored.toolchain.name.clone(),
            origin: record.toolchain.origin,
            abi: record.toolchain.mpi.as_ref().map(|mpi| mpi.abi),
            packages: result.packages.clone(),
            pins: pins.unwrap_or_default(),
            image: result.container.as_ref().map(|container| container.digest.clone()),
            evidence: result.evidence,
            layer: result.layer(),
            outcome: result.outcome,
            death: Death::of(&result),
            verdict: result.verdict,
            reason: privacy.mask(&result.reason),
            seeds: case.faults.iter().filter_map(|fault| seed(fault.effect()?)).collect(),
            given: stored.given.clone().unwrap_or_default(),
            working_folder: program.working_folder,
            lacks_input: program.lacks_input,
            left_out: left_out.iter().map(|what| privacy.mask(what)).collect(),
        };
        let quoted = Vec::from_iter(program.quotable.iter().map(|name| (&**name, &files.files[name])));
        let summary = summary::markdown(&manifest, &stored, &result, record.last_lines(), &quoted, &privacy);
        files.insert(SUMMARY.into(), summary.into())?;
        files.insert(CASE.into(), case.to_toml()?.into())?;
        files.insert(MANIFEST.into(), serde_json::to_string_pretty(&manifest)?.into())?;
        Ok(Self { manifest, files: files.files })
    }
}

/// Returns the variables that the user gave. Old records do not list them, so there they are the variables that
/// neither the case nor the toolchain explains.
fn given(record: &Record) -> Given {
    record.given.clone().unwrap_or_else(|| {
        let mut given = Given::default();
        given.env = record.env.clone();
        let explains =
            |env: &BTreeMap<String, String>, name: &str, value: &String| env.get(name) == Some(value);
        given.env.retain(|name, value| {
            !explains(&record.case.env, name, value) && !explains(&record.toolchain.env, name, value)
        });
        given.env.retain(|_, value| !value.contains(rankle_protocol::plan::Plan::RANK_FOLDER));
        given
    })
}

/// Adds the files that judging reads, as the folder `name`. Returns the stored record, without its files.
fn add_record(files: &mut Collection, record: &Record, name: &str, privacy: &Privacy) -> Result<Record> {
    let mut stored: Record = serde_json::from_value(record.to_json_without(&privacy.secrets)?)?;
    (stored.author, stored.folder_id) = (None, None);
    let stored = masked(&stored.without_archive(), privacy)?;
    files.insert(Path::new(name).join(Record::FILE), serde_json::to_string(&stored)?.into())?;

    for (inner, mut file) in files_to_judge(record)? {
        file.bytes = masked_file(&inner, &file.bytes, privacy).into_owned();
        // A stack names its own logs, and may name them after the host.
        let is_nested = inner.components().count() > 2;
        let inner = if is_nested { privacy.mask(&inner.to_string_lossy()).into() } else { inner };
        files.insert(Path::new(name).join(inner), file)?;
    }
    Ok(stored)
}

/// Collects the files of `record` that judging reads, by relative path. Archived files are unpacked, to be masked
/// too.
fn files_to_judge(record: &Record) -> Result<Files> {
    let job = JobDir(record.folder.clone());
    let folders = record.ranks.iter().map(|rank| job.rank(rank.rank));
    let (journals, folders): (Vec<_>, Vec<_>) = folders.map(|folder| (folder.journal(), folder.0)).unzip();
    let journal = journals.first().and_then(|journal| journal.file_name());
    let wanted =
        BTreeSet::from_iter(folders.into_iter().chain([job.launcher_log()]).chain(record.check_files()));

    let mut found = Collection::default();
    for (inner, bytes) in record.packed_files()? {
        if record.folder.join(&inner).ancestors().any(|path| wanted.contains(path)) {
            found.insert(inner, File { bytes, is_executable: false })?;
        }
    }
    // Links are not followed, since a rank could have left any.
    for entry in wanted.iter().filter(|path| path.exists()).flat_map(walkdir::WalkDir::new) {
        let entry = entry.with_context(|| format!("cannot read {:?}", record.folder))?;
        let inner = entry.path().strip_prefix(&record.folder)?;
        if entry.file_type().is_file()
            && Some(entry.file_name()) != journal
            && !found.files.contains_key(inner)
        {
            found.insert(inner.to_owned(), found.read(entry.path())?)?;
        }
    }
    Ok(found.files)
}

/// Returns the package archives of the record's toolchain, or `None` if they are no longer known.
fn pins(record: &Record, config: &Config) -> Option<Vec<Archive>> {
    let toolchain = &record.toolchain;
    if !toolchain.origin.is_packaged() || rankle_toolchain::names_folder(&toolchain.name) {
        return Some(Vec::new());
    }
    // The folder that the job ran from lists its archives, whichever cache it was in.
    let mut folder = Folder::of(&toolchain.name, config);
    let mut known = vec![folder.pin.clone(), folder.recorded_archives()];
    for root in &toolchain.roots {
        folder.path = root.clone();
        known.push(folder.recorded_archives());
    }
    let is_it = |archives: &Vec<Archive>| {
        let installed = toolchain.packages.iter().filter(|package| package.source != Source::User);
        packages_of(archives).iter().eq(installed)
    };
    known.into_iter().flatten().find(is_it)
}
