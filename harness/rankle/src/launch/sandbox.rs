//! Which namespaces a job gets.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::{Case, DeviceKind, Error, Evidence, Namespace, Namespaces, Result};

pub const ISOLATING: [Namespace; 3] = [Namespace::Network, Namespace::Mount, Namespace::Pid];

/// The `namespaces` setting.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sandbox {
    /// All the namespaces that this machine allows and that suit the job.
    Auto,
    /// Exactly these namespaces, or an error.
    Exactly(Namespaces),
}

impl Sandbox {
    pub fn from_setting(setting: Option<&str>) -> Result<Self> {
        let names = match setting.unwrap_or("auto") {
            "auto" => return Ok(Self::Auto),
            "off" | "none" => return Ok(Self::Exactly(Namespaces::new())),
            names => names.split([',', ' ']).filter(|name| !name.is_empty()),
        };
        let namespaces: Namespaces = names.map(str::parse).collect::<Result<_, _>>().map_err(|error| {
            Error::Launch(format!("namespaces is auto, off, or a list such as network,mount: {error}"))
        })?;
        if namespaces.contains(&Namespace::Pid) && !namespaces.contains(&Namespace::Mount) {
            return Err(Error::Launch("the pid namespace needs the mount namespace too".into()));
        }
        Ok(Self::Exactly(namespaces))
    }

    /// Finds out which namespaces the kernel allows, by trying them in the shim.
    pub fn probe(&self, shim: &Path) -> Result<Namespaces> {
        let found = self.try_in_turn(shim);
        // Ctrl-C kills the shim too, which says nothing about the kernel.
        if crate::is_interrupted() { Err(Error::Interrupted) } else { found }
    }

    fn try_in_turn(&self, shim: &Path) -> Result<Namespaces> {
        let as_user = |namespaces: &Namespaces| namespaces.iter().copied().chain([Namespace::User]).collect();
        let permitted = |wanted: &Namespaces| match enter(shim, wanted) {
            Ok(()) => Ok(wanted.clone()),
            Err(_) => enter(shim, &as_user(wanted)).map(|()| as_user(wanted)),
        };
        match self {
            Self::Exactly(wanted) if wanted.is_empty() => Ok(Namespaces::new()),
            Self::Exactly(wanted) => permitted(wanted).map_err(|reason| {
                Error::Launch(format!(
                    "the configured namespaces are not available here: {reason}; use `auto`"
                ))
            }),
            Self::Auto => {
                let [network, mount, _] = ISOLATING;
                let choices: [&[Namespace]; 5] =
                    [&ISOLATING, &[network, mount], &ISOLATING[1..], &[network], &[mount]];
                let mut choices = choices.iter().map(|choice| choice.iter().copied().collect());
                Ok(choices.find_map(|choice| permitted(&choice).ok()).unwrap_or_default())
            }
        }
    }

    /// The namespaces that a container engine makes, for which we need no user namespace.
    pub fn of_engine(&self) -> Namespaces {
        let is_wanted =
            |namespace: &Namespace| !matches!(self, Self::Exactly(wanted) if !wanted.contains(namespace));
        ISOLATING.into_iter().filter(is_wanted).collect()
    }

    /// Returns a warning for a job that gets only the `available` namespaces, unless the user chose them.
    pub fn warning(&self, available: &Namespaces) -> Option<&'static str> {
        match [Namespace::Network, Namespace::Mount].map(|it| available.contains(&it) || *self != Self::Auto)
        {
            [true, true] => None,
            [false, false] => Some(
                "there is no sandbox, since this machine refuses namespaces: jobs share its network and /dev/shm",
            ),
            [false, true] => Some(
                "the sandbox has no network namespace, which this machine refuses: jobs share its network",
            ),
            [true, false] => Some(
                "the sandbox has no mount namespace, which this machine refuses: jobs share its /dev/shm",
            ),
        }
    }

    /// The part of `available` that a job on this evidence gets.
    pub fn for_job(&self, mut available: Namespaces, evidence: Evidence) -> Namespaces {
        if *self == Self::Auto && evidence == Evidence::Hardware {
            // Drivers report the host's process ids, and the fabric is real.
            available.retain(|namespace| ![Namespace::Pid, Namespace::Network].contains(namespace));
        }
        available
    }

    /// The part of `available` that a job of `case` gets, if rankle makes the namespaces itself.
    pub fn for_case(&self, available: Namespaces, case: &Case, evidence: Evidence) -> Namespaces {
        let on_npus = case.device.as_ref().is_some_and(|device| device.kind == DeviceKind::Ascend);
        let needs_mounts = case.faults.iter().any(|fault| fault.shm_size().is_some());
        // In a new mount namespace, Huawei's driver claims every NPU that it sees, and fails if one is in use.
        match *self == Self::Auto && evidence == Evidence::Hardware && on_npus && !needs_mounts {
            true => Namespaces::new(),
            false => self.for_job(available, evidence),
        }
    }
}

/// Why the kernel does not let the shim confine a job, if it does not.
pub fn why_cannot_confine(shim: &Path) -> Option<String> {
    succeeds(Command::new(shim).arg("probe-confinement")).err()
}

fn enter(shim: &Path, namespaces: &Namespaces) -> Result<(), String> {
    succeeds(Command::new(shim).arg("probe").args(namespaces.iter().map(|namespace| namespace.name())))
}

fn succeeds(probe: &mut Command) -> Result<(), String> {
    let output = probe.stdin(Stdio::null()).output().map_err(|error| error.to_string())?;
    let reason = String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("rankle: ").to_owned();
    if output.status.success() { Ok(()) } else { Err(reason) }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::workload::Program;
    use crate::{Bytes, Device, Fault};

    #[rstest]
    #[case::real_npus("auto", Device::ascend(), Evidence::Hardware, false, "")]
    #[case::a_small_shm_needs_its_mount("auto", Device::ascend(), Evidence::Hardware, true, "user mount")]
    #[case::virtual_npus("auto", Device::ascend(), Evidence::Virtual, false, "user network mount pid")]
    #[case::real_gpus("auto", Device::cuda(), Evidence::Hardware, false, "user mount")]
    #[case::the_users_choice(
        "network,mount,pid",
        Device::ascend(),
        Evidence::Hardware,
        false,
        "user network mount pid"
    )]
    fn real_npus_stay_in_our_mount_namespace(
        #[case] setting: &str,
        #[case] device: Device,
        #[case] evidence: Evidence,
        #[case] shrinks_shm: bool,
        #[case] expected: &str,
    ) {
        let mut case = Case::new("job", Program::new("true")).device(device);
        case.faults.extend(shrinks_shm.then(|| Fault::on_all_ranks().small_shm(Bytes(1 << 20))));
        let available = ISOLATING.into_iter().chain([Namespace::User]).collect();
        let given = Sandbox::from_setting(Some(setting)).unwrap().for_case(available, &case, evidence);
        assert_eq!(Vec::from_iter(given.iter().map(|it| it.name())).join(" "), expected);
    }
}
