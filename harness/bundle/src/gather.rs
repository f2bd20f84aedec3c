//! From a record to a bundle.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rankle::workload::Workload;
use rankle::{Case, Config, Given, Record, SourceFile, Sources, judge};
use rankle_protocol::fault::Effect;
use rankle_protocol::layout::JobDir;
use rankle_toolchain::Origin;
use rankle_toolchain::packaged::{Archive, Folder, platform};

use crate::archive::{File, Files, MOST_BYTES, TOO_LARGE, stays_inside};
use crate::manifest::{Death, FORMAT, Manifest};
use crate::{Bundle, CASE, MANIFEST, SOURCES, SUMMARY, summary};

/// Parts of the names of variables that no bundle holds, even if they are a stack's.
const SECRETS: [&str; 7] = ["TOKEN", "SECRET", "PASSW", "CREDENTIAL", "API_KEY", "ACCESS_KEY", "PRIVATE_KEY"];
/// A larger file of the program's stays where it is.
const LARGEST_SOURCE: u64 = 64 << 20;

/// Whether a variable of this name is to be kept out of files that are passed on.
pub fn may_be_secret(name: &str) -> bool {
    SECRETS.iter().any(|part| name.to_uppercase().contains(part))
}

impl Bundle {
    /// The bundle of `record`, with the `added` files among its program's.
    pub fn of(record: &Record, added: &[PathBuf], config: &Config) -> Result<Self> {
        let (mut record, mut gathered) = (record.clone(), Gathered::default());
        let mut control = record.load_control().context("cannot read the record's control")?;
        let result = judge(&record, control.as_ref());
        record.control = control.as_ref().map(|_| "../control".into());
        gathered.record(&mut record, "record")?;
        control.iter_mut().try_for_each(|control| gathered.record(control, "control"))?;

        let mut case = record.case.clone();
        case.toolchains = vec![record.toolchain.name.clone()];
        let working_folder = match (record.sources(), &mut case.workload) {
            (Some(sources), Workload::Program(program)) => {
                let (names, working_folder) = gathered.sources(&sources, added)?;
                let is_absent = |path: &Path| sources.files.iter().any(|it| it.path == path);
                let program_path = program.path.clone();
                sources.rename(program, |path| match names.get(path) {
                    Some(name) => Some(format!("{}/{}", Case::HERE, name.display())),
                    None => is_absent(path).then(|| path.display().to_string()),
                });
                if program.path == program_path && program.path.components().count() > 1 {
                    program.path = sources.working_folder.join(program_path);
                }
                working_folder
            }
            _ if added.is_empty() => PathBuf::new(),
            _ => anyhow::bail!("files can only be added to a record of your own program"),
        };

        let seed =
            |effect: &Effect| if let Effect::Random { seed, .. } = effect { Some(*seed) } else { None };
        let pins = gathered.pins(&record, config);
        let Gathered { mut files, mut left_out, .. } = gathered;
        left_out.sort();
        left_out.dedup();
        let manifest = Manifest {
            format: FORMAT,
            rankle: env!("CARGO_PKG_VERSION").into(),
            platform: platform().into(),
            toolchain: record.toolchain.name.clone(),
            origin: record.toolchain.origin,
            abi: record.toolchain.mpi.as_ref().map(|mpi| mpi.abi),
            packages: result.packages.clone(),
            pins,
            image: result.container.as_ref().map(|container| container.digest.clone()),
            evidence: result.evidence,
            outcome: result.outcome,
            death: Death::of(&result),
            verdict: result.verdict,
            reason: result.reason.clone(),
            seeds: case.faults.iter().filter_map(|fault| seed(fault.effect()?)).collect(),
            given: given(&record),
            working_folder,
            left_out,
        };
        files.insert(SUMMARY.into(), summary::markdown(&manifest, &record, &result, &files).into());
        files.insert(CASE.into(), case.to_toml()?.into());
        files.insert(MANIFEST.into(), serde_json::to_string_pretty(&manifest)?.into());
        Ok(Self { manifest, files })
    }
}

/// Of a record from before they were kept apart, the variables that neither its case nor its toolchain explains.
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

#[derive(Default)]
struct Gathered {
    files: Files,
    bytes: u64,
    left_out: Vec<String>,
}

impl Gathered {
    fn file(&mut self, path: &Path, name: PathBuf) -> Result<()> {
        let cannot_read = || format!("cannot read {path:?}");
        let metadata = path.metadata().with_context(cannot_read)?;
        ensure!(metadata.is_file(), "{path:?} is no plain file");
        self.bytes += metadata.len();
        ensure!(self.bytes <= MOST_BYTES, TOO_LARGE);
        let is_executable = metadata.permissions().mode() & 0o100 != 0;
        self.files.insert(name, File { bytes: fs::read(path).with_context(cannot_read)?, is_executable });
        Ok(())
    }

    /// Links are not followed, since a rank could have left any.
    fn folder(&mut self, folder: &Path, name: &Path, unwanted: &Path) -> Result<()> {
        for entry in fs::read_dir(folder).with_context(|| format!("cannot read {folder:?}"))? {
            let entry = entry?;
            match entry.file_type()? {
                kind if kind.is_dir() => {
                    self.folder(&entry.path(), &name.join(entry.file_name()), unwanted)?
                }
                kind if kind.is_file() && entry.path() != unwanted => {
                    self.file(&entry.path(), name.join(entry.file_name()))?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// What judging reads, and not the plan, which has the variables of this machine.
    fn record(&mut self, record: &mut Record, name: &str) -> Result<()> {
        let mut keep = |name: &str| {
            let is_secret = may_be_secret(name);
            self.left_out.extend(is_secret.then(|| format!("the variable {name}, which may be a secret")));
            !is_secret
        };
        record.case.retain_env(&mut keep);
        let given = record.given.as_mut().map(|given| &mut given.env);
        for variables in [&mut record.env, &mut record.toolchain.env].into_iter().chain(given) {
            variables.retain(|name, _| keep(name));
        }
        let (job, name) = (JobDir(record.folder.clone()), Path::new(name));
        let within = |path: &Path| name.join(path.file_name().unwrap_or_default());
        self.files.insert(name.join(Record::FILE), serde_json::to_string(record)?.into());
        self.file(&job.launcher_log(), within(&job.launcher_log()))?;
        let mut ranks = record.ranks.iter().map(|rank| job.rank(rank.rank));
        ranks.try_for_each(|rank| self.folder(&rank.0, &within(&rank.0), &rank.journal()))
    }

    /// The name in the bundle of each file, and the working folder there. Files keep their places among each other.
    fn sources(
        &mut self,
        sources: &Sources,
        added: &[PathBuf],
    ) -> Result<(BTreeMap<PathBuf, PathBuf>, PathBuf)> {
        let mut wanted = BTreeMap::new();
        for file in &sources.files {
            match content_of(file) {
                Ok(content) => drop(wanted.insert(file.path.clone(), content.to_owned())),
                Err(why) => self.left_out.push(format!("the file {}, which {why}", file.path.display())),
            }
        }
        for path in added {
            let path = rankle_toolchain::absolute(path).with_context(|| format!("cannot find {path:?}"))?;
            wanted.insert(path.clone(), path);
        }
        let working = &sources.working_folder;
        let holds_all =
            |folder: &&Path| wanted.keys().all(|path| path.parent().is_some_and(|it| it.starts_with(folder)));
        let mut roots =
            [working.as_path()].into_iter().chain(wanted.keys().take(1).flat_map(|it| it.ancestors()));
        let root = roots.find(holds_all).context("the record names a file by a relative path")?;
        let mut names = BTreeMap::new();
        for (path, content) in &wanted {
            let name = Path::new(SOURCES).join(path.strip_prefix(root)?);
            ensure!(stays_inside(&name), "the record names a file by the path {path:?}");
            self.file(content, name.clone())?;
            names.insert(path.clone(), name);
        }
        let inner = working.strip_prefix(root).ok().filter(|inner| stays_inside(inner));
        Ok((names, inner.map(Path::to_owned).unwrap_or_default()))
    }

    fn pins(&mut self, record: &Record, config: &Config) -> Vec<Archive> {
        let toolchain = &record.toolchain;
        if ![Origin::Pinned, Origin::Resolved].contains(&toolchain.origin) {
            return Vec::new();
        }
        // The folder that it ran from has its receipt, whichever cache that was in.
        let mut folder = Folder::of(&toolchain.name, &config.cache);
        let mut known = vec![folder.pin.clone(), folder.recorded_archives()];
        for root in &toolchain.roots {
            folder.path = root.clone();
            known.push(folder.recorded_archives());
        }
        let is_it = |archives: &Vec<Archive>| {
            archives.iter().map(Archive::package).eq(toolchain.packages.iter().cloned())
        };
        known.into_iter().flatten().find(is_it).unwrap_or_else(|| {
            self.left_out
                .push(format!("the exact builds of {}, which is no longer installed", toolchain.name));
            Vec::new()
        })
    }
}

fn content_of(file: &SourceFile) -> Result<&Path, &'static str> {
    let is_unchanged = |now: fs::Metadata| now.len() == file.bytes && now.modified().ok() == file.modified;
    match &file.copy {
        Some(copy) if copy.is_symlink() => Err("is a link in the record"),
        Some(copy) => Ok(copy),
        None if file.bytes > LARGEST_SOURCE => Err("has more than 64 MiB"),
        None if file.path.metadata().is_ok_and(is_unchanged) => Ok(&file.path),
        None => Err("has changed or gone since the run"),
    }
}
