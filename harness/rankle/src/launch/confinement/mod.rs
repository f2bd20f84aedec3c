//! What an untrusted job can see of the machine: the system's folders, its toolchain, the payload and its bundle.

mod python;
mod visible;

use std::path::{Path, PathBuf};

use rankle_protocol::confinement::{Confinement, USER_NAME, make_plain};
use rankle_protocol::node::TAP_DEVICE;

use super::environment::Variables;
use super::{Job, text};
use crate::privacy::Secrets;
use crate::{Case, CaseResult, Error, Evidence, Record, Result, Toolchain};

const SYSTEM_PROGRAMS: [&str; 6] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];
/// File names that a job must not leave in its record, where a later command would take them for the user's own.
const NOT_IN_A_RECORD: [&str; 4] = ["rankle.toml", "rankle-cases", Record::FILE, CaseResult::FILE];

/// Returns `toolchain` as the untrusted `case` gets it: with the system's search paths, and none of the user's
/// variables.
pub fn isolate(toolchain: &Toolchain, case: &Case) -> Toolchain {
    let mut isolated = toolchain.clone();
    isolated.is_isolated = true;
    // A site's script may export passwords.
    let mut secrets = Secrets::default();
    secrets.add_variables(&toolchain.env);
    secrets.take_from(&mut isolated.env, &mut Default::default());
    if toolchain.container.is_none() {
        let of_mpi = toolchain.mpi.iter().map(|mpi| &mpi.compiler).chain(&toolchain.launcher);
        let of_mpi = of_mpi
            .filter_map(|program| program.parent())
            .filter(|it| !toolchain.bin_path.contains(&it.into()));
        let of_mpi = of_mpi.filter(|folder| !SYSTEM_PROGRAMS.map(Path::new).contains(folder));
        isolated.bin_path.extend(of_mpi.map(PathBuf::from));
        isolated.env.insert("PATH".into(), SYSTEM_PROGRAMS.join(":"));
        isolated.env.insert("LD_LIBRARY_PATH".into(), String::new());
        python::add(&mut isolated, toolchain, case);
    }
    isolated
}

/// Returns the confinement of `job` or its compiler, whose variables are `env`, or `None` if the code is the user's
/// own.
pub fn of(job: &Job, folder: &Path, scratch: &Path, mut env: Variables) -> Result<Option<Confinement>> {
    let Some(bundled) = job.case.confined_to() else { return Ok(None) };
    let mut readable = visible::of_system(folder);
    readable.extend(visible::of_toolchain(job.toolchain));
    readable.extend(job.payload.folders());
    readable.extend(job.case.device.as_ref().and_then(|_| rankle_toolchain::cuda_headers(job.config)));
    for path in &job.config.granted.readable {
        path.metadata().map_err(Error::io("mount", path))?;
        readable.insert(rankle_toolchain::absolute(path).map_err(Error::io("mount", path))?);
    }
    if let Some(device) = job.case.device.as_ref().filter(|_| job.evidence == Evidence::Hardware) {
        readable.extend(visible::of_devices(device.kind));
    }
    readable.extend(job.case.virtual_host_count().map(|_| TAP_DEVICE.into()));
    for (name, value) in [("HOME", text(scratch)?), ("USER", USER_NAME.into()), ("LANG", "C.UTF-8".into())] {
        env.entry(name.into()).or_insert(value);
    }
    let writable = [folder.to_owned(), scratch.to_owned(), bundled.sources()].into();
    Ok(Some(Confinement { readable, writable, working_folder: bundled.working_folder(), env }))
}

/// Removes the links that untrusted code has left in the `record`, in its bundle and in any `scratch` folder.
pub fn clean_up(case: &Case, record: &Path, scratch: Option<&Path>) -> Result<()> {
    let Some(bundled) = case.confined_to() else { return Ok(()) };
    let sources = bundled.sources();
    let others = scratch.into_iter().chain([&*sources]).map(|folder| (folder, &[][..]));
    let mut folders = others.chain([(record, &NOT_IN_A_RECORD[..])]);
    folders.try_for_each(|(folder, unwanted)| {
        make_plain(folder, unwanted).map_err(Error::io("clean up", folder))
    })
}
