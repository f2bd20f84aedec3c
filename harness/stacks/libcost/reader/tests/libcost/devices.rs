//! A device's row counts what that device loads.

use rstest::rstest;

use crate::fatbin::*;
use crate::packed::*;
use crate::{cost, read};

const EXACT: usize = 0x10_0000;
const FAMILY: usize = 0x20_0000;

const PTX: &str = "
.extern .entry elsewhere(.param .u64 p);
.visible .entry _Z3sumIfEvv();
.func helper() { ret; }
.visible .entry _Z3sumIfEvv() { ret; }
.entry fill
(
) { ret; }
";

#[rstest]
#[case::older_minor("sm_86", 1, "older")]
#[case::exact_target("sm_90", 2, "exact")]
#[case::exact_target_by_name("sm_90a", 2, "exact")]
#[case::family_target("sm_100", 3, "family")]
#[case::later_in_the_family("sm_103", 3, "family")]
#[case::exact_before_portable("sm_120", 5, "specific")]
#[case::exact_is_for_one_device("sm_121", 4, "portable")]
fn counts_the_chosen_cubin(#[case] device: &str, #[case] kernels: u64, #[case] family: &str) {
    let built = |sm, flags, name, count| entry(2, sm, flags, &cubin(&vec![(name, 100); count]), 0);
    let library = read(&container(&[
        built(80, 0, "older", 1),
        built(90, EXACT, "exact", 2),
        entry(1, 90, 0, PTX.as_bytes(), 0),
        built(100, FAMILY, "family", 3),
        built(120, EXACT, "specific", 5),
        built(120, 0, "portable", 4),
    ]))
    .unwrap();
    let cost = cost(&library, device);
    assert_eq!(
        (cost.images, cost.kernels, cost.text_bytes, cost.data_bytes),
        (1, kernels, kernels * 100 + 50, 24)
    );
    assert_eq!(library.families(&cost.arch)[0].name, family);
}

#[rstest]
fn ptx_has_kernels_of_unknown_size(#[values(0, LZ4, ZSTD)] flag: usize) {
    let ptx = entry(1, 80, flag, &compress(flag, PTX.as_bytes()), PTX.len());
    let library = read(&container(&[ptx])).unwrap();
    let cost = cost(&library, "sm_90");
    assert_eq!((cost.kernels, cost.jit_modules, cost.estimated_bytes), (2, 1, None));
    let names = Vec::from_iter(library.families(&cost.arch).into_iter().map(|family| family.name));
    assert_eq!(names, ["fill", "sum<...>"]);
}

#[rstest]
#[case("gfx90a", Some("features"))]
#[case("gfx90a:sramecc+:xnack-", Some("features"))]
#[case("gfx1101", Some("generic"))]
#[case("gfx906", Some("generic"))]
#[case("gfx908", None)]
#[case("gfx1200", None)]
fn counts_the_chosen_code_object(#[case] device: &str, #[case] kernel: Option<&str>) {
    let library = read(&hip_library(&[
        bundle(&["gfx90a:xnack+", "gfx90a:xnack-"], &code_object("features")),
        bundle(&["gfx11-generic", "gfx9-generic"], &code_object("generic")),
    ]))
    .unwrap();
    let device = device.parse().unwrap();
    let loaded = library.cost(&device).ok().map(|cost| (cost.kernels, cost.text_bytes, cost.data_bytes));
    assert_eq!(loaded, kernel.map(|_| (1, 300, 64)));
    assert_eq!(library.families(&device).first().map(|family| &*family.name), kernel);
}

#[test]
fn code_for_one_processor_goes_before_generic_code() {
    let library =
        read(&bundle(&["gfx942", "gfx9-4-generic", "gfx906", "gfx9-generic"], &code_object("k"))).unwrap();
    for device in ["gfx942", "gfx906"] {
        let options = crate::options(|options| options.architectures = vec![device.parse().unwrap()]);
        assert_eq!(crate::first_row(&library, &options)["loads"], serde_json::json!([device]));
    }
}
