//! The settings without which a correct program of the user's would fail on Open MPI, through no fault of either.
//!
//! rankle's own cases choose their paths themselves, and get none of these.

use std::fs;
use std::path::Path;

use rankle_protocol::fault::Condition;
use rankle_toolchain::MpiAbi;
use rankle_toolchain::container::Image;

use crate::launch::Job;
use crate::launch::environment::{Variables, selects};
use crate::{DeviceKind, Fault, Namespace, Toolchain};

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
    let is_packaged = toolchain.origin.is_packaged();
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

/// Why `toolchain` cannot send a GPU's buffers through the shared-memory transport that `env` chooses, if it cannot.
pub fn lack_of_cuda(toolchain: &Toolchain, env: &Variables) -> Option<String> {
    let is_open_mpi = toolchain.mpi.as_ref().is_some_and(|mpi| mpi.abi == MpiAbi::OpenMpi);
    (is_open_mpi && selects(env, "OMPI_MCA_btl", "smcuda") && is_without_cuda(toolchain)).then(|| {
        let remedy = "build it with --with-cuda, or use a toolchain named openmpi-VERSION";
        format!("the Open MPI of {} has no CUDA support: {remedy}", toolchain.name)
    })
}

/// Whether Open MPI's own header says so.
fn is_without_cuda(toolchain: &Toolchain) -> bool {
    let library = toolchain.mpi.as_ref().filter(|_| toolchain.container.is_none()).map(|mpi| &mpi.library);
    let folder = library.and_then(|library| library.parent()).unwrap_or(Path::new(""));
    // Debian keeps the headers beside the libraries.
    let headers =
        ["../include", "openmpi/include"].map(|it| folder.join(it).join("openmpi/mpiext/mpiext_cuda_c.h"));
    library.is_some()
        && headers.iter().flat_map(fs::read_to_string).any(|it| it.contains("MPIX_CUDA_AWARE_SUPPORT 0"))
}

#[cfg(test)]
mod tests {
    use rankle_toolchain::Mpi;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::built_without(0, "self,smcuda", true)]
    #[case::built_with(1, "self,smcuda", false)]
    #[case::not_asked_for(0, "^smcuda", false)]
    fn the_header_tells_a_build_without_cuda(#[case] support: u8, #[case] btl: &str, #[case] lacks: bool) {
        let prefix = tempfile::tempdir().unwrap();
        let (lib, headers) = (prefix.path().join("lib"), prefix.path().join("include/openmpi/mpiext"));
        fs::create_dir(&lib).and_then(|()| fs::create_dir_all(&headers)).unwrap();
        fs::write(headers.join("mpiext_cuda_c.h"), format!("#define MPIX_CUDA_AWARE_SUPPORT {support}\n"))
            .unwrap();
        let mut toolchain = Toolchain::new("mine", rankle_toolchain::Origin::Site);
        toolchain.mpi =
            Some(Mpi { abi: MpiAbi::OpenMpi, compiler: "mpicc".into(), library: lib.join("libmpi.so") });
        let env = Variables::from([("OMPI_MCA_btl".into(), btl.into())]);
        assert_eq!(lack_of_cuda(&toolchain, &env).is_some(), lacks);
    }
}
