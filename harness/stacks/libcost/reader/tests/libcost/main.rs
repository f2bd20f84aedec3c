//! Reads fat binaries that the tests build, whole and damaged.

mod baselines;
mod devices;
mod fatbin;
mod files;
mod packed;
mod views;

use std::collections::BTreeMap;
use std::io::{self, Cursor};

use fatbin::*;
use packed::*;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use rankle_libcost::{Budget, Cost, Error, Library, Options, Report};
use rankle_protocol::units::Bytes;
use rstest::rstest;
use serde_json::Value;

fn read(bytes: &[u8]) -> Result<Library, Error> {
    Library::read(Cursor::new(bytes))
}

fn cost(library: &Library, arch: &str) -> Cost {
    library.cost(&arch.parse().unwrap()).unwrap()
}

/// A library with these kernels for sm_90.
fn with_kernels(kernels: &[(&str, usize)]) -> Library {
    read(&container(&[plain_cubin(90, kernels)])).unwrap()
}

fn options(set: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    options.families = 10;
    set(&mut options);
    options
}

fn json_text(library: &Library, options: &Options) -> String {
    let mut json = Vec::new();
    Report::new(library, options).unwrap().write_json(&mut json).unwrap();
    String::from_utf8(json).unwrap()
}

fn first_row(library: &Library, options: &Options) -> Value {
    serde_json::from_str(json_text(library, options).lines().next().unwrap()).unwrap()
}

/// Two fields of each object in an array, as `a=b`.
fn pairs(array: &Value, name: &str, number: &str) -> Vec<String> {
    let pair = |object: &Value| format!("{}={}", object[name].as_str().unwrap(), object[number]);
    array.as_array().unwrap().iter().map(pair).collect()
}

#[rstest]
fn counts_cuda_kernels_and_bytes(#[values(0, LZ4, ZSTD)] flag: usize) {
    let module = container(&[packed_cubin(flag), entry(1, 90, 0, b"ptx", 0)]);
    let library = read(&cuda_library(&[module.clone(), vec![0; 8], module])).unwrap();
    assert_eq!(library.architectures().count(), 1);
    let cost = cost(&library, "sm_90");
    assert_eq!((cost.images, cost.jit_images, cost.kernels), (2, 2, 6));
    assert_eq!((cost.text_bytes, cost.data_bytes, cost.estimated_bytes), (840, 48, Some(888)));
    let families = library.families(&cost.arch);
    let families: Vec<_> = families.iter().map(|f| (&*f.name, f.kernels, f.text_bytes)).collect();
    assert_eq!(families, [("sum<...>", 4, 600), ("fill", 2, 140), ("helper", 0, 100)]);
}

#[rstest]
#[case::exact("sm_80", Some(1074), 0)]
#[case::newest_minor_below("sm_89", Some(2074), 0)]
#[case::two_modules("sm_90", Some(3074 + 174), 0)]
#[case::family_target("sm_103", Some(274), 1)]
#[case::ptx_alone("sm_120", None, 1)]
fn estimates_what_a_device_loads(#[case] arch: &str, #[case] bytes: Option<u64>, #[case] jit: u64) {
    let sized = |sm, flags, size| entry(2, sm, flags, &cubin(&[("k", size)]), 0);
    let ptx = entry(1, 90, 0, b"ptx", 0);
    let library = cuda_library(&[
        container(&[sized(80, 0, 1000), sized(86, 0, 2000), sized(90, 0, 3000), ptx]),
        container(&[sized(90, 0x10_0000, 100), sized(100, 0x20_0000, 200)]),
    ]);
    let cost = cost(&read(&library).unwrap(), arch);
    assert_eq!((cost.estimated_bytes, cost.jit_modules), (bytes, jit));
}

#[rstest]
fn reads_several_hip_bundles(#[values(1, 2, 3)] version: usize, #[values(0, 1)] method: usize) {
    let plain = bundle(&["gfx90a:xnack-", "gfx1030"], &code_object("_Z3sumIfEvv"));
    let packed = compressed_bundle(version, method, &plain);
    let library = read(&hip_library(&[packed.clone(), plain, packed])).unwrap();
    let own = cost(&library, "gfx90a:xnack-");
    assert_eq!((own.kernels, own.text_bytes, own.data_bytes), (3, 900, 192));
    assert_eq!(library.families(&own.arch)[0].kernels, 3);
    assert_eq!(cost(&library, "gfx90a").estimated_bytes, Some(1092));
    let other = library.cost(&"gfx90a:xnack+".parse().unwrap());
    assert!(matches!(other, Err(Error::NoCodeFor { .. })));
}

#[test]
fn counts_a_hip_kernel_with_a_very_long_name() {
    let library = read(&bundle(&["gfx942"], &code_object(&"k".repeat(20_000)))).unwrap();
    assert_eq!(cost(&library, "gfx942").kernels, 1);
}

#[test]
fn a_budget_with_nothing_to_measure_is_an_error() {
    let library = read(&bundle(&["amdgcnspirv"], b"spir-v")).unwrap();
    let mut options = Options::default();
    options.budget = Some(Budget::Size(Bytes(1)));
    assert!(matches!(Report::new(&library, &options), Err(Error::NoEstimate(_))));
}

fn claiming(flag: usize, unpacked: usize) -> Vec<u8> {
    container(&[entry(2, 90, flag, &compress(flag, &cubin(KERNELS)), unpacked)])
}

#[rstest]
#[case(vec![], "an empty file")]
#[case(b"INPUT(libfoo.so.1)".to_vec(), "a file of another kind")]
#[case(b"{\"arch\":".to_vec(), "goes after --baseline")]
#[case(elf(62, vec![section(".text", vec![1])]), "no device code")]
#[case(claiming(LZ4, 1 << 40), "limit of 536870912 bytes")]
#[case(claiming(ZSTD, 1 << 40), "limit of 536870912 bytes")]
#[case(claiming(LZ4, 1 << 28), "ends early")]
#[case(claiming(ZSTD, 1 << 28), "ends early")]
#[case(claiming(LZ4, 100), "bad LZ4 data")]
#[case(claiming(ZSTD, 100), "longer than it claims")]
#[case(container(&[entry(2, 90, 0x4_0000, b"packed anew", 9)]), "not an ELF image")]
#[case([&b"__CLANG_OFFLOAD_BUNDLE__"[..], &[0xff; 8]].concat(), "limit of 1024 entries")]
#[case(b"CCOB\x09\0\x01\0".to_vec(), "unsupported HIP bundle version 9")]
fn names_what_is_wrong(#[case] file: Vec<u8>, #[case] message: &str) {
    let error = read(&file).unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[test]
fn every_truncation_is_an_error() {
    for file in whole_files() {
        read(&file).unwrap();
        for length in 0..file.len() {
            assert!(read(&file[..length]).is_err(), "{length} of {}", file.len());
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damage_gives_a_report_or_an_error(
        mut file in proptest::sample::select(whole_files()),
        damage in proptest::collection::vec(
            (any::<Index>(), 1..9_usize, prop_oneof![Just(0), Just(0xff), any::<u8>()]),
            1..6,
        ),
    ) {
        for (at, length, byte) in damage {
            let at = at.index(file.len());
            file.iter_mut().skip(at).take(length).for_each(|old| *old = byte);
        }
        match read(&file) {
            Ok(library) => {
                let mut options = Options::default();
                options.families = 10;
                let mut text = Vec::new();
                Report::new(&library, &options).unwrap().write_text(&mut text).unwrap();
                let text = io::read_to_string(&text[..]).unwrap();
                prop_assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
            }
            Err(error) => prop_assert!(!matches!(error, Error::Io(_)), "{error}"),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Each module has a cubin for some architectures, each with kernels of some sizes.
    #[test]
    fn any_cuda_library_adds_up_to_what_was_put_in(
        modules in prop::collection::vec(
            prop::collection::btree_map(
                prop::sample::select(&[80, 86, 90]),
                (prop::sample::select(&[0, LZ4, ZSTD]), prop::collection::vec(1..500_usize, 0..4)),
                1..=3,
            ),
            1..5,
        ),
        padding in 0..40_usize,
    ) {
        let image = |(&sm, (flag, sizes)): (&usize, &(usize, Vec<usize>))| {
            let cubin = cubin(&Vec::from_iter(["a", "b", "c"].into_iter().zip(sizes.iter().copied())));
            entry(2, sm, *flag, &compress(*flag, &cubin), cubin.len())
        };
        let padded = |module: &BTreeMap<_, _>| [container(&Vec::from_iter(module.iter().map(image))), vec![0; padding]];
        let library = read(&cuda_library(&Vec::from_iter(modules.iter().flat_map(padded)))).unwrap();

        let text = |(_, sizes): &(usize, Vec<usize>)| sizes.iter().sum::<usize>() as u64 + 50;
        for sm in [80, 86, 89, 90] {
            let loaded = || modules.iter().filter_map(|module| Some(module.range(sm / 10 * 10..=sm).next_back()?.1));
            let estimate = loaded().map(|image| text(image) + 24).reduce(|a, b| a + b);
            let (kernels, code) = (loaded().map(|(_, sizes)| sizes.len() as u64).sum(), loaded().map(text).sum());
            let cost = library.cost(&format!("sm_{sm}").parse().unwrap()).ok();
            prop_assert_eq!(
                cost.map(|it| (it.kernels, it.text_bytes, it.estimated_bytes)),
                estimate.map(|_| (kernels, code, estimate))
            );
        }
    }

    #[test]
    fn any_hip_library_adds_up_however_its_bundles_are_packed(
        bundles in prop::collection::vec(
            (prop::sample::subsequence(&["gfx90a", "gfx942", "gfx1100"], 1..=3), prop::option::of((1..=3_usize, 0..=1_usize))),
            1..5,
        ),
    ) {
        let packed = bundles.iter().map(|(targets, packing)| {
            let plain = bundle(targets, &code_object("k"));
            packing.map_or(plain.clone(), |(version, method)| compressed_bundle(version, method, &plain))
        });
        let library = read(&hip_library(&Vec::from_iter(packed))).unwrap();
        let mut expected = BTreeMap::new();
        for target in bundles.iter().flat_map(|(targets, _)| targets) {
            *expected.entry(target.to_string()).or_default() += 300 + 64;
        }
        let estimate = |arch| library.cost(arch).unwrap().estimated_bytes.unwrap();
        let estimates = library.architectures().map(|arch| (arch.to_string(), estimate(arch)));
        prop_assert_eq!(BTreeMap::from_iter(estimates), expected);
    }
}
