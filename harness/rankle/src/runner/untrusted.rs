//! Running a case that came in a bundle.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use rankle_protocol::confinement::make_plain;
use rankle_toolchain::trust::BUNDLE_MANIFEST;

use super::Runner;
use crate::launch::nodes::Nodes;
use crate::launch::sandbox::{ISOLATING, Sandbox, why_cannot_confine};
use crate::launch::{launcher, lock};
use crate::payload::SHIM;
use crate::{Case, Error, Namespace, Namespaces, Result, Toolchain};

const STARTED_BY_OTHERS: &str = "Slurm or ssh would start its ranks";

impl Runner {
    /// Fails if `case` is untrusted, and the settings alone show that it cannot be confined.
    pub fn check_confinement(&self, case: &Case) -> Result<()> {
        let by_srun = self.config.launcher.as_ref().is_some_and(|it| Path::new(it).ends_with("srun"));
        let problem = match &self.sandbox {
            _ if !case.is_confined() => return Ok(()),
            _ if by_srun || matches!(Nodes::of(case, &self.config), Nodes::Any(_) | Nodes::Named(_)) => {
                STARTED_BY_OTHERS
            }
            Sandbox::Exactly(wanted) if !ISOLATING.iter().all(|it| wanted.contains(it)) => {
                "that takes network, mount and PID namespaces, and the setting `namespaces` leaves some out"
            }
            _ => return Ok(()),
        };
        Err(Error::Unconfined(problem.into()))
    }

    /// A new, empty folder of the run's, for a bundle to be unpacked in.
    pub fn folder_for_bundle(&self) -> Result<PathBuf> {
        self.store.new_private_folder("replayed")
    }

    /// Returns the namespaces of the untrusted `case` on `toolchain`, or fails if it cannot be confined.
    pub(super) fn confining_namespaces(&self, case: &Case, toolchain: &Toolchain) -> Result<Namespaces> {
        if launcher::choose(case, toolchain, &self.config)?.uses_daemon() {
            return Err(Error::Unconfined(STARTED_BY_OTHERS.into()));
        }
        let problem = match &toolchain.container {
            Some(image) if image.engine.makes_namespaces() => return Ok(ISOLATING.into()),
            Some(image) => Some(format!(
                "{} shares this machine's /tmp and /dev; podman and Docker do not",
                image.engine
            )),
            None => {
                let shim = self.payload.file(SHIM)?;
                self.why_cannot_confine.get_or_init(|| why_cannot_confine(&shim)).clone()
            }
        };
        match problem {
            _ if crate::is_interrupted() => Err(Error::Interrupted),
            Some(problem) => Err(Error::Unconfined(problem)),
            None => Ok(ISOLATING.into_iter().chain([Namespace::User]).collect()),
        }
    }

    /// The variables that override those of `case`.
    pub fn overrides_for(&self, case: &Case) -> &BTreeMap<String, String> {
        if case.is_confined() { &self.config.granted.env } else { &self.config.env }
    }

    /// The values that were taken out of `case` as secrets, and that a job of it will not get from elsewhere.
    pub fn lacking(&self, case: &Case) -> Vec<String> {
        let is_inherited = |name: &str| !case.is_confined() && std::env::var_os(name).is_some();
        case.lacking(|name| self.overrides_for(case).contains_key(name) || is_inherited(name))
    }

    /// Copies the bundle of `case` into the run's folder, the only place where untrusted code may write.
    ///
    /// The returned lock keeps the bundle's jobs apart: one could swap a file for a link while rankle copies it for
    /// the next.
    pub(super) fn copy_bundle(&self, case: Case) -> Result<(Case, Option<File>)> {
        let Some(bundled) = case.confined_to() else { return Ok((case, None)) };
        let original = bundled.folder.clone();
        let mut copies = self.copied_bundles.lock().unwrap_or_else(PoisonError::into_inner);
        let folder = match copies.get(&original) {
            Some(copy) => copy.clone(),
            None if self.store.has_made(&original) => original.clone(),
            None => {
                let copy = self.folder_for_bundle()?;
                copy_plain_files(&original, &copy).map_err(Error::io("copy", &original))?;
                copy
            }
        };
        copies.insert(original, folder.clone());
        drop(copies);

        let (turn, case) = (lock(&folder.join(BUNDLE_MANIFEST))?, case.moved_to(&folder));
        make_plain(&folder, &[]).map_err(Error::io("clean up", &folder))?;
        fs::create_dir_all(case.working_folder()).map_err(Error::io("write to", &folder))?;
        Ok((case, Some(turn)))
    }
}

fn copy_plain_files(from: &Path, to: &Path) -> std::io::Result<()> {
    // The run's folder may lie within the bundle's.
    let entries =
        walkdir::WalkDir::new(from).min_depth(1).into_iter().filter_entry(|it| !to.starts_with(it.path()));
    for entry in entries {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
        match entry.file_type() {
            kind if kind.is_dir() => fs::create_dir(copy)?,
            kind if kind.is_file() => _ = fs::copy(entry.path(), copy)?,
            _ => {}
        }
    }
    Ok(())
}
