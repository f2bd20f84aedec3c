//! Why a case cannot run here.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs::File;

use rankle_protocol::fault::Condition;
use rankle_protocol::node::TAP_DEVICE;
use rankle_toolchain::stack::Missing;
use rankle_toolchain::{CUDA_HEADERS, Located, Origin, Package, known_names};

use super::Runner;
use crate::launch::nodes::Nodes;
use crate::launch::{devices, launcher};
use crate::privacy::Secrets;
use crate::when::JobFacts;
use crate::{Case, Config, DeviceKind, Evidence, Namespace, Resource, Result, Stack, Toolchain};
use crate::{npus, stacks};

const ADVICE_ON_VERSION: &str =
    "check `libraries` in its stack file, and give it a `version` or `version_from`";

/// Why a case cannot run on a toolchain.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Skip {
    /// The reason, in words.
    pub reason: String,
    /// The missing capabilities. This is empty if the case is not meant for the stack.
    pub missing: Vec<String>,
    /// Whether installing the toolchain is the next step.
    pub needs_install: bool,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)
    }
}

/// What a runner can declare that it must have: `--require`, or `require` in `rankle.toml`.
pub fn capabilities(config: &Config) -> Vec<String> {
    let stacks =
        Stack::built_in().iter().chain(&config.stacks).flat_map(Stack::all_suites).map(|(name, _)| name);
    let devices = DeviceKind::ALL.iter().map(|kind| kind.name());
    let fixed = ["toolchain", "namespaces", "hardware", "compiler"]
        .into_iter()
        .chain(stacks)
        .chain(devices)
        .map(String::from);
    let mut names = Vec::from_iter(fixed.chain(known_names(config)));
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    names
}

/// The reason for a skip, and the capabilities that are missing besides the case's stack.
type UnmetNeed = (String, Vec<String>);

fn unmet<T>(reason: String, missing: &[&str]) -> Result<T, UnmetNeed> {
    Err((reason, missing.iter().map(|capability| capability.to_string()).collect()))
}

impl Runner {
    /// Why `case` cannot run on the toolchain called `toolchain`, if it cannot. It neither downloads nor builds.
    pub fn skip(&self, case: &Case, toolchain: &str) -> Result<Option<Skip>> {
        let case = &*self.configured(case);
        let located = self.locate_for(case, toolchain)?;
        if let Some((entry, _)) = self.left_out(case, toolchain) {
            return Ok(Some(Skip {
                reason: entry.why_left_out(),
                missing: Vec::new(),
                needs_install: false,
            }));
        }
        let packages = match &located {
            Located::Ready(toolchain)
                if case.asks_for_installed_package() && toolchain.lack_of_stacks().is_some() =>
            {
                None
            }
            Located::Ready(toolchain) => Some(toolchain.packages.clone()),
            // What an image holds is not known until it is there.
            Located::NotInstalled => self.packages_once_installed(case, toolchain),
            Located::Unavailable(_) => None,
        };
        // A missing library of a user's stack explains more than its unknown version would.
        let lack = match &located {
            Located::Ready(toolchain) => self.missing_user_library(case, toolchain),
            _ => None,
        };
        if let Some(packages) = packages.filter(|_| lack.is_none())
            && let Some(reason) = self.other_stack(case, &packages)
        {
            let missing = self.absent_user_stacks(case, &packages);
            let reason = match missing.first() {
                Some(stack) => format!("{reason}, and no version of {stack} was found; {ADVICE_ON_VERSION}"),
                None => reason,
            };
            return Ok(Some(Skip { reason, missing, needs_install: false }));
        }
        if case.virtual_host_count().is_some() && Origin::of(toolchain, &self.config) == Origin::Image {
            let reason = "it needs virtual hosts, which cannot be made in an image".into();
            return Ok(Some(Skip { reason, missing: Vec::new(), needs_install: false }));
        }
        if let Some(reason) = self.missing_compiler(case, toolchain, &located) {
            return Ok(Some(Skip { reason, missing: vec!["compiler".into()], needs_install: false }));
        }
        let mut needs_install = false;
        let ready = if let Located::Ready(toolchain) = &located { Some(toolchain) } else { None };
        let found =
            has_site_libraries(case, toolchain, &located).and_then(|()| match self.is_remote(case, ready) {
                // Each node checks that it has real ones.
                true if self.evidence == Some(Evidence::Hardware) => Ok(()),
                true => self.has_no_virtual_device(case).and(self.has_device(case)),
                false if case.virtual_host_count() > Some(1) => {
                    self.has_no_virtual_device(case).and(self.has_device(case))
                }
                false => self
                    .has_device(case)
                    .and_then(|()| self.fits_one_group(case))
                    .and_then(|()| self.can_use_hardware(case, ready)),
            });
        if found.is_ok()
            && let Some(reason) = self.why_unsuitable_build(case, toolchain)?
        {
            return Ok(Some(Skip { reason, missing: vec!["hardware".into()], needs_install: false }));
        }
        if found.is_ok()
            && located == Located::NotInstalled
            && let Some(reason) = self.why_unobtainable(case, toolchain)
        {
            // The stack's other releases still run, so a runner that requires the stack is satisfied.
            let missing = vec!["toolchain".into(), toolchain.into()];
            return Ok(Some(Skip { reason: format!("{toolchain}: {reason}"), missing, needs_install: true }));
        }
        let found = found.and_then(|()| match &located {
            Located::Ready(found) if case.lacks_cuda_headers(found, &self.config) => {
                needs_install = true;
                let reason = format!(
                    "CUDA's headers are not installed; run `rankle toolchain install {CUDA_HEADERS}`"
                );
                unmet(reason, &["toolchain", toolchain])
            }
            Located::Ready(found) => lack
                .map_or(Ok(()), |reason| unmet(reason, &[]))
                .and_then(|()| self.has_any_stack(case, found))
                .and_then(|()| has_stack(case, found))
                .and_then(|()| self.has_layer(case, found))
                .and_then(|()| self.ask_stacks(case, found))
                .and_then(|()| self.reaches_hosts(case, found)),
            Located::NotInstalled => {
                needs_install = true;
                let reason =
                    format!("{toolchain} is not installed; run `rankle toolchain install {toolchain}`");
                unmet(reason, &["toolchain", toolchain])
            }
            Located::Unavailable(reason) => {
                unmet(format!("{toolchain}: {reason}"), &["toolchain", toolchain])
            }
        });
        let found = match (found, &located) {
            (Ok(()), Located::Ready(toolchain)) => self.has_sandbox(case, toolchain)?,
            (unmet, _) => unmet,
        };
        Ok(found.err().map(|(reason, mut missing)| {
            // A runner that must have a stack need not have all the devices and namespaces that its cases can use.
            if !missing.iter().any(|capability| capability == "hardware" || capability == "namespaces") {
                missing.push(case.stack().to_owned());
                missing.extend(self.stacks_used_by(case).into_iter().map(|stack| stack.name.clone()));
            }
            Skip { reason, missing, needs_install }
        }))
    }

    /// Whether `skip` is one that this runner has declared to be a failure.
    pub fn forbids(&self, skip: &Skip) -> bool {
        skip.missing.iter().any(|capability| self.config.require.contains(capability))
    }

    fn other_stack(&self, case: &Case, packages: &[Package]) -> Option<String> {
        let evidence = self.evidence_for(case);
        if evidence == Evidence::Hardware
            && case.device.as_ref().is_some_and(|it| it.only == Some(Evidence::Virtual))
        {
            return Some("it is only for a virtual device".into());
        }
        let env = &self.environment_for(case, packages);
        let now = JobFacts { packages, env, evidence, notes: &BTreeMap::new() };
        let stacks: Vec<_> = case.only_on.iter().map(ToString::to_string).collect();
        let fits = stacks.is_empty() || case.only_on.iter().any(|when| when.holds(&now));
        (!fits).then(|| format!("it is only for {}", stacks.join(", or ")))
    }

    /// Checks that the toolchain has a stack, unless the case is a user's program that shows no sign of needing one.
    fn has_any_stack(&self, case: &Case, toolchain: &Toolchain) -> Result<(), UnmetNeed> {
        let Some(lack) = toolchain.lack_of_stacks() else { return Ok(()) };
        let sources = self.sources_for(case, &Secrets::default());
        match !case.asks_for_installed_package() && sources.is_some_and(|sources| !sources.name_a_stack()) {
            true => Ok(()),
            false => unmet(format!("{}: {lack}", toolchain.name), &["toolchain", &toolchain.name]),
        }
    }

    fn ask_stacks(&self, case: &Case, toolchain: &Toolchain) -> Result<(), UnmetNeed> {
        let env = self.environment_for(case, &toolchain.packages);
        stacks::hooks()
            .find_map(|stack| stack.skip(case, toolchain, &env))
            .map_or(Ok(()), |lack| unmet(lack, &[]))
    }

    /// Checks that the toolchain has a launcher that can reach the listed hosts, which apply to the whole run.
    fn reaches_hosts(&self, case: &Case, toolchain: &Toolchain) -> Result<(), UnmetNeed> {
        if toolchain.mpi.is_some() || !matches!(Nodes::of(case, &self.config), Nodes::Named(_)) {
            return Ok(());
        }
        launcher::choose(case, toolchain, &self.config)
            .map(drop)
            .or_else(|error| unmet(error.to_string(), &[]))
    }

    fn has_no_virtual_device(&self, case: &Case) -> Result<(), UnmetNeed> {
        let Some(device) = case.device.as_ref().filter(|_| self.evidence_for(case) == Evidence::Virtual)
        else {
            return Ok(());
        };
        let reason =
            "virtual devices serve only ranks on rankle's own node; for real ones pass --evidence hardware";
        unmet(reason.into(), &["hardware", device.kind.name()])
    }

    fn has_device(&self, case: &Case) -> Result<(), UnmetNeed> {
        let Some(device) = &case.device else { return Ok(()) };
        let (kind, evidence) = (device.kind, self.evidence_for(case));
        let (needed, present) = (device.at_least.max(1), devices::hardware_count(kind));
        match (evidence, device.only) {
            (Evidence::Virtual, Some(Evidence::Hardware)) => {
                unmet(format!("it needs a real {kind} device"), &["hardware"])
            }
            (Evidence::Hardware, _) if present == 0 => unmet(
                format!("it needs a real {kind} device, and this machine has none"),
                &["hardware", kind.name()],
            ),
            (Evidence::Hardware, _) if present < needed => unmet(
                format!("it needs {needed} {kind} devices, and this machine has {present}"),
                &["hardware"],
            ),
            (Evidence::Virtual, _) if !device.can_be_virtual() => unmet(
                format!("this machine has no {kind} device, and rankle has no virtual one"),
                &["hardware", kind.name()],
            ),
            _ => Ok(()),
        }
    }

    fn has_layer(&self, case: &Case, toolchain: &Toolchain) -> Result<(), UnmetNeed> {
        let device = case.device.as_ref().filter(|_| self.evidence_for(case) == Evidence::Virtual);
        if device.and_then(|device| device.layer).is_none_or(|layer| layer.is_possible_on(toolchain)) {
            return Ok(());
        }
        let reason = format!(
            "the virtual kernel driver needs AMD's own HIP or ROCr, and {} has neither; \
             use a toolchain named hip-VERSION, or the folder of a ROCm",
            toolchain.name
        );
        unmet(reason, &[])
    }

    fn can_use_hardware(&self, case: &Case, toolchain: Option<&Toolchain>) -> Result<(), UnmetNeed> {
        let is_real = self.evidence_for(case) == Evidence::Hardware;
        let found =
            is_real.then(|| devices::why_unusable(case, toolchain, self.overrides_for(case))).flatten();
        found.map_or(Ok(()), |reason| unmet(reason, &["hardware"]))
    }

    fn fits_one_group(&self, case: &Case) -> Result<(), UnmetNeed> {
        let evidence = self.evidence_for(case);
        let env = self.environment_for(case, &[]);
        let placed = npus::place(case, evidence, env.get(npus::VISIBLE_VARIABLE).map(String::as_str));
        placed.map(drop).or_else(|misplaced| unmet(misplaced.to_string(), &["hardware"]))
    }

    fn has_sandbox(&self, case: &Case, toolchain: &Toolchain) -> Result<Result<(), UnmetNeed>> {
        let for_faults = case.faults.iter().filter_map(|fault| match fault.condition()? {
            Condition::MissingAddress(_) => {
                Some((Namespace::Network, "so that no packet goes to a foreign address"))
            }
            Condition::SmallShm(_) => Some((Namespace::Mount, "for a /dev/shm of its own")),
            _ => None,
        });
        if case.watch.contains(&Resource::Shm) && self.uses_daemon(case, toolchain) {
            let reason = "it watches /dev/shm, which cannot be seen where Slurm or ssh starts the ranks";
            return Ok(unmet(reason.into(), &["namespaces"]));
        }
        let isolated =
            case.only_loopback.then_some((Namespace::Network, "to have no interface but loopback"));
        let has_hosts = case.virtual_host_count().is_some();
        let for_hosts =
            [Namespace::Network, Namespace::Mount].map(|namespace| (namespace, "for virtual hosts"));
        let for_hosts = for_hosts.into_iter().filter(|_| has_hosts);
        for (namespace, why) in for_faults.chain(isolated).chain(for_hosts) {
            if self.known_namespaces(case, toolchain)?.is_some_and(|have| !have.contains(&namespace)) {
                return Ok(unmet(format!("it needs a {namespace} namespace, {why}"), &["namespaces"]));
            }
        }
        Ok(match has_hosts.then(|| File::options().read(true).write(true).open(TAP_DEVICE)) {
            Some(Err(error)) => {
                unmet(format!("it needs {TAP_DEVICE}, for virtual hosts: {error}"), &["namespaces"])
            }
            _ => Ok(()),
        })
    }
}

/// Checks for the libraries that no installable toolchain has, since their absence is the most useful reason to give.
fn has_site_libraries(case: &Case, name: &str, located: &Located) -> Result<(), UnmetNeed> {
    let is_site_only = |library: &&str| advice_on(case, library).is_some_and(|it| it.site_only);
    let is_missing = |library: &&str| match located {
        Located::Ready(toolchain) => toolchain.find_library(library).is_none(),
        // For a site's toolchain, its own reason for being unavailable says more.
        _ => name == rankle_toolchain::SYSTEM,
    };
    match case.libraries().filter(is_site_only).find(is_missing) {
        Some(library) => unmet(missing_library(case, library, name), &[]),
        None => Ok(()),
    }
}

fn has_stack(case: &Case, toolchain: &Toolchain) -> Result<(), UnmetNeed> {
    let (needs, name) = (case.workload.needs(), &toolchain.name);
    if needs.mpi_launcher && toolchain.mpi.is_none() {
        return unmet(format!("{name} has no MPI"), &[]);
    }
    let driver = toolchain
        .packages
        .iter()
        .any(|it| it.build.as_ref().is_some_and(|build| it.name == "mvapich" && build.contains("cuda")));
    if driver && case.device.is_none() && devices::hardware_count(DeviceKind::Cuda) == 0 {
        return unmet(
            format!("{name} does not start without a CUDA driver, and the case has no device"),
            &["hardware"],
        );
    }
    match case
        .libraries()
        .map(String::from)
        .chain(case.preload.clone())
        .find(|library| toolchain.find_library(library).is_none())
    {
        Some(library) => unmet(missing_library(case, &library, name), &[]),
        None => Ok(()),
    }
}

/// Says that `toolchain` lacks `library`, and how to get it if rankle knows whose it is.
fn missing_library(case: &Case, library: &str, toolchain: &str) -> String {
    match advice_on(case, library) {
        Some(Missing { product, remedy, .. }) => {
            format!("{product} ({library}) was not found in {toolchain}: {remedy}")
        }
        None => format!("{library} was not found in {toolchain}"),
    }
}

fn advice_on<'a>(case: &'a Case, library: &str) -> Option<&'a Missing> {
    case.all_stacks().find_map(|stack| stack.if_missing.get(library))
}
