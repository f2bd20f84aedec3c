//! GPU programs, with no headers installed and no variable set.

use rankle::Record;
use rstest::rstest;

use super::*;

const CUDA: &str = "--device cuda --evidence virtual";

#[rstest]
fn a_gpu_aware_program_works_on_open_mpi(
    #[values("4.1.1", "4.1.6", "5.0.5", "5.0.10+ucx-1.21.0", "5.0.11")] version: &str,
) {
    let result =
        Sandbox::new().exec(&format!("openmpi-{version}"), &format!("{CUDA} -- @building/gpu_allreduce.c"));
    assert_eq!(printed(&result, 1), "3");
}

#[test]
fn the_users_choice_of_a_path_prevails() {
    let line =
        format!("{CUDA} --env OMPI_MCA_pml=ob1 --cflags '-lcudart -lcuda' -- @building/gpu_allreduce.c");
    let result = Sandbox::new().exec(OPENMPI, &line);
    assert_eq!(printed(&result, 1), "3");
    assert_eq!(Record::load(result.record.unwrap()).unwrap().env["OMPI_MCA_pml"], "ob1");
}

#[rstest]
#[case(OPENMPI, "", Some("ucx"))]
#[case("openmpi-4.1.6", "", None)]
#[case("openmpi-4.1.6", "--env UCX_TLS=all", Some("ucx"))]
fn an_old_ucx_is_taken_only_when_asked_for(
    #[case] toolchain: &str,
    #[case] options: &str,
    #[case] pml: Option<&str>,
) {
    let record = Sandbox::new().exec(toolchain, &format!("{CUDA} {options} -- true")).record.unwrap();
    assert_eq!(Record::load(record).unwrap().env.get("OMPI_MCA_pml").map(String::as_str), pml);
}

fn gpu_case() -> rankle::Case {
    let program = rankle::workload::Program::new(fixture("building/gpu_allreduce.c"));
    rankle::Case::new("mine::gpu", program).device(rankle::Device::cuda().virtual_only())
}

#[test]
fn a_case_in_rust_needs_no_variable_either() {
    let mut config = rankle::Config::load().unwrap();
    (config.out, config.require) = (Some(Sandbox::new().path("out")), vec![]);
    assert_eq!(printed(&rankle::Runner::new(config).unwrap().run(&gpu_case(), OPENMPI).unwrap(), 0), "3");
}

#[test]
fn the_library_names_the_headers_that_it_will_not_download() {
    let (sandbox, mut config) = (Sandbox::new(), rankle::Config::default());
    (config.out, config.cache) =
        (Some(sandbox.path("out")), rankle_toolchain::Cache::new(sandbox.path("cache")));
    std::fs::create_dir_all(sandbox.path("prefix/bin")).unwrap();
    let mut site = rankle_toolchain::SiteToolchain::default();
    (site.prefix, site.env) =
        (Some(sandbox.path("prefix")), [("CUDA_HOME".into(), "/nowhere".into())].into());
    config.sites.insert("no_cuda".into(), site);
    let (case, runner) = (gpu_case(), rankle::Runner::new(config).unwrap());
    let skip = runner.skip(&case, "no_cuda").unwrap().unwrap();
    assert!(skip.needs_install && skip.reason.contains("rankle toolchain install cuda-headers"), "{skip}");
}

#[test]
fn a_cuda_file_is_compiled_unless_it_has_kernels() {
    let sandbox = Sandbox::new();
    assert_eq!(printed(&sandbox.exec(MPICH, &format!("{CUDA} -- @building/host_only.cu")), 0), "allocated");

    std::fs::write(sandbox.path("kernel.cu"), "__global__ void fill() {}\nint main() {}").unwrap();
    let ran = sandbox.rankle(&format!("exec -n 1 --toolchain {MPICH} {CUDA} -- kernel.cu"));
    assert_refused(&ran, "build it with nvcc");
}
