//! The settings without which a correct program of the user's would fail on Open MPI, through no fault of either.
//!
//! rankle's own cases choose their paths themselves, and get none of these.

use rankle_protocol::fault::Condition;
use rankle_toolchain::container::Image;
use rankle_toolchain::{MpiAbi, Origin};

use crate::launch::Job;
use crate::launch::environment::Variables;
use crate::{DeviceKind, Fault, Namespace};

/// Makes Open MPI send through UCX, also on a machine with no fast network.
const OVER_UCX: [(&str, &str); 3] = [("pml", "ucx"), ("pml_ucx_tls", "any"), ("pml_ucx_devices", "any")];

/// Adds them to `env`, which holds all that the user has chosen.
pub fn add_defaults(env: &mut Variables, job: &Job) {
    let is_open_mpi = job.toolchain.mpi.as_ref().is_some_and(|mpi| mpi.abi == MpiAbi::OpenMpi);
    if !is_open_mpi || !job.case.workload.is_program() {
        return;
    }
    let is_chosen = |parameter: &str| {
        let variable = format!("OMPI_MCA_{parameter}");
        let mut arguments = job.toolchain.launcher_args.iter().chain(&job.config.launcher_args);
        env.contains_key(&variable)
            || arguments.any(|word| word == parameter)
            || job.case.faults.iter().any(|fault| variable_of(fault) == Some(&variable))
    };
    let mut defaults = for_gpus(job, env, &is_chosen);
    // Open MPI never uses loopback unasked, and reaches the processes that a rank spawns only over TCP.
    // It refuses to have both of these parameters.
    let has_only_loopback =
        job.namespaces.contains(&Namespace::Network) && job.case.virtual_host_count().is_none();
    if has_only_loopback && !is_chosen("btl_tcp_if_exclude") {
        defaults.push(("btl_tcp_if_include", "lo"));
    }
    for (parameter, value) in defaults {
        env.entry(format!("OMPI_MCA_{parameter}")).or_insert(value.into());
    }
}

/// The builds of conda-forge and of Debian take a GPU's buffer for the host's, unless they are told otherwise.
fn for_gpus(
    job: &Job,
    env: &Variables,
    is_chosen: &dyn Fn(&str) -> bool,
) -> Vec<(&'static str, &'static str)> {
    let (toolchain, kind) = (job.toolchain, job.case.device.as_ref().map(|device| device.kind));
    let is_packaged = [Origin::Pinned, Origin::Resolved].contains(&toolchain.origin);
    let is_our_image = Image::of(&toolchain.name, job.config).is_some_and(|image| image.recipe.is_some());
    if !(is_packaged || is_our_image) || !matches!(kind, Some(DeviceKind::Cuda | DeviceKind::Rocm)) {
        return Vec::new();
    }
    let mut defaults = Vec::new();
    let mut ucx_will_do = toolchain.package("ucx").is_some();
    if is_packaged && kind == Some(DeviceKind::Cuda) {
        // Reductions, and the copies within collectives, are Open MPI's own on any path.
        defaults.push(("opal_cuda_support", "1"));
        // Before 1.20, UCX fails correct programs that send from a second thread or reset their device.
        let is_recent = toolchain.package("ucx").is_some_and(|ucx| ucx.version.numbers() >= &[1, 20][..]);
        let is_asked_for = toolchain.name.contains("ucx-") || env.keys().any(|name| name.starts_with("UCX_"));
        let has_cuda = toolchain.library_path.iter().any(|it| it.join("ucx/libuct_cuda.so.0").is_file());
        ucx_will_do = has_cuda && (is_recent || is_asked_for);
    }
    if ucx_will_do && !["pml", "btl", "opal_cuda_support"].into_iter().any(is_chosen) {
        defaults.extend(OVER_UCX);
    }
    defaults
}

/// The variable that `fault` sets, if it sets one.
fn variable_of(fault: &Fault) -> Option<&String> {
    match fault.condition()? {
        Condition::Env(variable, _) => Some(variable),
        Condition::MissingInterface(it) | Condition::MissingAddress(it) => Some(&it.variable),
        _ => None,
    }
}
