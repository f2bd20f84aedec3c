//! Which name a kernel is counted under. The symbols of CUB's shapes were mangled by g++.

use rankle_libcost::{Library, View};
use rstest::rstest;

use crate::fatbin::*;
use crate::{first_row, options, pairs, read, with_kernels};

const FOR_EACH_HASH: &str = "_ZN3cub17CUB_200500_900_NS13static_kernelIJNS0_10policy_hubIJiEE1PElNS0_10op_wrapperIJlN4mine4hashEEEEEEEvv";
const KOKKOS_HASH: &str = "_ZN6Kokkos6launchINS_11ParallelForIJN4mine4hashEEEEEEvv";
const SCAN_PARSE: &str = "_ZN4wrap3cub4ScanIJN4mine2io5parseEEEEvv";

fn family_of(symbol: &str) -> String {
    with_kernels(&[(symbol, 100)]).families(&"sm_90".parse().unwrap()).remove(0).name
}

#[rstest]
#[case::plain("plain_c_kernel", "plain_c_kernel")]
#[case::function("_Z4fillPfi", "fill")]
#[case::no_owner("_ZN3cub6reduceIfLi4EEEvPT_", "cub::reduce<...>")]
#[case::first_argument("_Z5agentI4eachIfEiEvv", "agent<each<...>>")]
#[case::second_argument("_Z5agentIi4eachIfEEvv", "agent<...>")]
#[case::own_kernel(
    "_ZN4mine7rollingIN6thrust18transform_iteratorIJNS_4hashEEEELi256EEEvv",
    "mine::rolling<...>"
)]
#[case::functor(FOR_EACH_HASH, "mine::hash")]
#[case::kokkos(KOKKOS_HASH, "mine::hash")]
#[case::wrapped_cub(SCAN_PARSE, "mine::io::parse")]
#[case::rocprim(
    "_ZN7rocprim6detail13reduce_kernelIJNS0_13kernel_configILi256EEEN4mine6max_opEEEEvv",
    "mine::max_op"
)]
#[case::global_functor("_ZN6thrust13_kernel_agentIJNS_9SortAgentIJPi5my_opEEEEEEvv", "my_op")]
#[case::agent(
    "_ZN6thrust13_kernel_agentIJNS_9SortAgentIJPiEEEEEEvv",
    "thrust::_kernel_agent<thrust::SortAgent<...>>"
)]
#[case::function_address("_ZN3cub17CUB_200500_900_NS4callIXadL_ZN4mine6launchEiEEEEvv", "mine::launch")]
#[case::anonymous(
    "_ZN3cub17CUB_200500_900_NS13static_kernelIJN4mine12_GLOBAL__N_16hiddenEEEEvv",
    "mine::hidden"
)]
#[case::lambda_not_its_result(
    "_ZN3cub17CUB_200500_900_NS13static_kernelIJNS0_10op_wrapperIJN4cuda3__421__return_type_wrapperIJN4mine3keyEZNS6_4sortIiEEvT_EUliE_EEEEEEEEEvv",
    "mine::sort<...>::lambda"
)]
#[case::lambda_in_operator(
    "_ZN3cub17CUB_200500_900_NS13static_kernelIJZNK4mine5tableltEiEUlvE_EEEvv",
    "mine::table::operator<::lambda"
)]
#[case::operation_before_iterator(
    "_ZN3cub17CUB_200500_900_NS18DeviceReduceKernelIJN6thrust18transform_iteratorIJN4mine3getIiEEEEENS4_6max_opEEEEvv",
    "mine::max_op"
)]
#[case::iterator_before_data(
    "_ZN3cub17CUB_200500_900_NS18DeviceReduceKernelIJN6thrust10device_ptrIN4mine3rowEEENS2_18transform_iteratorIJNS4_3getIiEEEEENS2_4plusIiEEEEEvv",
    "mine::get<...>"
)]
#[case::operation_before_data(
    "_ZN3cub17CUB_200500_900_NS18DeviceReduceKernelIJNS0_10policy_hubIJN4mine3rowEEE1PES4_PS4_NS3_6max_opEEEEvv",
    "mine::max_op"
)]
#[case::data_alone(
    "_ZN3cub17CUB_200500_900_NS18DeviceReduceKernelIJPKN4mine3rowEN6thrust4plusIS3_EEEEEvv",
    "mine::row"
)]
#[case::built_in_types(
    "_ZN3cub17CUB_200500_900_NS18DeviceReduceKernelIJNS0_10policy_hubIJ6float4EE1PEPS3_6__halfmN6thrust4plusIiEEEEEvv",
    "cub::DeviceReduceKernel<...>"
)]
#[case::private_to_a_file("_ZN37_INTERNAL_0d70ac7d_7_sort_cu_4a5378c34mine4fillEv", "mine::fill")]
#[case::static_in_relocatable_code(
    "__nv_static_27__0d70ac7d_7_sort_cu_4a5378c3__ZN4mine4fillEv",
    "mine::fill"
)]
#[case::static_in_hip("_ZL4fillv.intern.3f2a", "fill")]
#[case::function_of_one_kernel("$_Z3sumIfEvv$_ZN4mine4stepEv", "mine::step")]
#[case::unknown_mangling("_ZN3cub4ScanILi256ENS_6policyE?N4mine4hashEEEvv", "mine::hash")]
fn names_the_family(#[case] symbol: &str, #[case] family: &str) {
    assert_eq!(family_of(symbol), family);
}

fn nested(depth: usize) -> String {
    format!("_ZN3cub4ScanI{}N4mine4hashE{}EEvv", "N6thrust4wrapI".repeat(depth), "EE".repeat(depth))
}

#[test]
fn demangles_deep_and_long_names() {
    let long = format!("_ZN3cub4ScanI{}N4mine4hashEEEvv", "Li1234567E".repeat(1000));
    for symbol in [nested(40), long] {
        let row = first_row(&with_kernels(&[(&symbol, 100)]), &options(|it| it.view = View::Kernel));
        let name = row["families"][0]["name"].as_str().unwrap();
        assert!(
            name.starts_with("cub::Scan<") && name.contains("mine::hash>") && !name.contains("_Z"),
            "{name}"
        );
    }
}

#[test]
fn a_name_too_deep_to_demangle_still_has_its_family() {
    assert_eq!(family_of(&nested(5000)), "mine::hash");
}

/// A module whose symbols name its source file, as nvcc's do.
fn module_of(file: &str, kernels: &[(&str, usize)]) -> Vec<u8> {
    let private = format!("_ZN37_INTERNAL_0d70ac7d_{}_{file}_4a5378c34noneEv", file.len());
    container(&[plain_cubin(90, &[kernels, &[(&private, 0)]].concat())])
}

fn three_modules() -> Library {
    read(&cuda_library(&[
        module_of("hash_rows_cu", &[(FOR_EACH_HASH, 4000), (KOKKOS_HASH, 500)]),
        module_of("parse_cu", &[(SCAN_PARSE, 2000)]),
        container(&[plain_cubin(90, &[("_Z4fillPf", 300), ("_Z4fillPi", 200)])]),
    ]))
    .unwrap()
}

#[rstest]
#[case("family", "", &["mine::hash=4500", "mine::io::parse=2000", "fill=500", "helper=150"])]
#[case("namespace", "", &["mine=4500", "mine::io=2000", "(global namespace)=650"])]
#[case("module", "", &["hash_rows.cu=4550", "parse.cu=2050", "module with fill=550"])]
#[case("kernel", "^fill", &["fill(float*)=300", "fill(int*)=200"])]
#[case("kernel", "mine::io", &["wrap::cub::Scan<mine::io::parse>=2000"])]
#[case("kernel", "fill(int*)", &["fill(int*)=200"])]
#[case("kernel", "_Z4fillPf", &["fill(float*)=300"])]
#[case("family", "Kokkos|Scan", &["mine::io::parse=2000", "mine::hash=500"])]
#[case("family", "parse.cu", &["mine::io::parse=2000", "helper=50"])]
#[case("module", "mine::hash$", &["hash_rows.cu=4500"])]
#[case("module", "absent", &[])]
fn groups_and_drills_down(#[case] view: View, #[case] pattern: &str, #[case] groups: &[&str]) {
    let options = options(|options| {
        options.view = view;
        options.pattern = (!pattern.is_empty()).then(|| pattern.parse().unwrap());
    });
    let row = first_row(&three_modules(), &options);
    let mut listed = pairs(&row["families"], "name", "text_bytes");
    listed.retain(|group| !group.ends_with("=0"));
    assert_eq!(listed, groups);
    assert_eq!(row["text_bytes"], 7150, "the totals are of all that the device loads");
}

#[test]
fn a_family_names_the_templates_that_were_charged_to_it() {
    let families = three_modules().families(&"sm_90".parse().unwrap());
    assert_eq!(families[0].via, ["cub::static_kernel<...>", "Kokkos::launch<Kokkos::ParallelFor<...>>"]);
}

#[test]
fn modules_of_one_name_stay_apart() {
    let mut named = plain_cubin(90, &[("c", 100)]);
    named[32..40].copy_from_slice(&pack(&[(64, 4), (8, 4)]));
    named[64..72].copy_from_slice(b"src/a.cu");
    let modules = [module_of("a_cu", &[("a", 300)]), module_of("a_cu", &[("b", 200)]), container(&[named])];
    let row = first_row(&read(&cuda_library(&modules)).unwrap(), &options(|it| it.view = View::Module));
    assert_eq!(pairs(&row["families"], "name", "text_bytes"), ["a.cu=350", "a.cu #2=250", "a.cu #3=150"]);
}

#[rstest]
#[case("Sort", &["a.cu: cub::Sort<...>=300", "b.cu: cub::Sort<...>=200"])]
#[case("b.cu: cub::Sort<...>", &["b.cu: cub::Sort<...>=200"])]
fn an_instance_without_an_owner_goes_to_its_source_file(#[case] pattern: &str, #[case] groups: &[&str]) {
    let sort = "_ZN3cub4SortIiEEvv";
    let library =
        read(&cuda_library(&[module_of("a_cu", &[(sort, 300)]), module_of("b_cu", &[(sort, 200)])]));
    let row = first_row(&library.unwrap(), &options(|it| it.pattern = pattern.parse().ok()));
    assert_eq!(pairs(&row["families"], "name", "text_bytes"), groups);
}
