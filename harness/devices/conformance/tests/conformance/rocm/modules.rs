//! Loading code into the virtual HIP.

use std::ffi::{CStr, CString};
use std::fs;
use std::path::Path;

use rankle_device_model::{CODE_CACHE_VARIABLE, KernelFaultKind};

use super::HIP;
use super::code_object::{GFX90A, GFX942, NUMBERS, bundle, code_object, compressed};
use super::kernels::words;
use crate::backend::{ledger, set_variable};
use crate::{get, ok, status};

const INVALID_IMAGE: i32 = 200;
const NO_BINARY_FOR_GPU: i32 = 209;

fn load(image: &[u8]) -> usize {
    get!(usize: HIP.hipModuleLoadData(image.as_ptr()))
}

/// Loads `image` from a file, whose end is known.
fn status_of(image: &[u8]) -> i32 {
    let (file, mut module) = (tempfile::NamedTempFile::new().unwrap(), 0usize);
    fs::write(&file, image).unwrap();
    let path = CString::new(file.path().to_str().unwrap()).unwrap();
    let status = status!(HIP.hipModuleLoad(&raw mut module, path.as_ptr()));
    status!(HIP.hipModuleUnload(module));
    status
}

fn variable(module: usize, name: &CStr) -> usize {
    get!(usize: HIP.hipModuleGetGlobal(&mut 0usize, module, name.as_ptr()))
}

fn first_number(module: usize) -> u32 {
    words(variable(module, c"numbers"), 1)[0]
}

/// A compressed bundle that is large enough to be kept, and whose first number is `number`.
fn large(hash: u64, number: u8) -> Vec<u8> {
    let mut object = code_object();
    let numbers = object.len() - 32;
    object[numbers] = number;
    compressed(3, hash, &bundle(&[(GFX90A, &object), (GFX942, &vec![0; 4 << 20])]))
}

fn files_in(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

pub fn each_form_of_image_is_loaded_and_relocated() {
    const NOT_FOUND: i32 = 500;

    let object = code_object();
    let with_xnack = "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+";
    let plain = bundle(&[("host-x86_64-unknown-linux--", b""), (with_xnack, b"other"), (GFX90A, &object)]);
    let older = bundle(&[("hip-amdgcn-amd-amdhsa-gfx90a", &object)]);
    for image in [compressed(2, 1, &plain), compressed(3, 1, &plain), plain, older, object] {
        let module = load(&image);
        drop(image);
        let numbers = variable(module, c"numbers");
        assert_eq!(words(numbers, 4), NUMBERS);
        assert_eq!(words(variable(module, c"third"), 2), [numbers as u32 + 8, (numbers >> 32) as u32]);
        assert_eq!(status!(HIP.hipModuleGetFunction(&mut 0usize, module, c"absent".as_ptr())), NOT_FOUND);
        ok!(HIP.hipModuleUnload(module));
        assert_ne!(status!(HIP.hipMemGetAddressRange(&mut 0usize, &mut 0usize, numbers)), 0);
    }
}

pub fn code_for_another_gpu_is_refused_and_named() {
    let mut object = code_object();
    assert_eq!(status_of(&bundle(&[(GFX942, &object)])), NO_BINARY_FOR_GPU);
    let fault = &ledger().snapshot().unwrap().kernel_faults[0].fault;
    assert!(
        fault.kind == KernelFaultKind::Unsupported && fault.detail.contains("is for gfx942"),
        "{fault:?}"
    );
    object[48] = 0x4c;
    assert_eq!(status_of(&object), NO_BINARY_FOR_GPU);
}

/// A panic in the loader would end this process.
pub fn damaged_code_is_an_error() {
    let object = code_object();
    let plain = bundle(&[(GFX90A, &object)]);
    for image in [&compressed(3, 1, &plain), &plain, &object] {
        for length in [0, 3, 30, 70, 1500, 8000] {
            assert_eq!(status_of(&image[..length]), INVALID_IMAGE, "{length} bytes");
        }
    }
    let refusals = (0..0x600).step_by(3).filter(|&place| {
        let mut damaged = object.clone();
        damaged[place] = 0xff;
        status_of(&damaged) != 0
    });
    assert!(refusals.count() > 50);
}

pub fn a_large_compressed_bundle_is_unpacked_once_for_each_build() {
    let cache = tempfile::tempdir().unwrap();
    set_variable(CODE_CACHE_VARIABLE, cache.path());
    let mut image = large(1, 71);
    assert_eq!(first_number(load(&image)), 71);
    image[32..].fill(0);
    assert_eq!(first_number(load(&image)), 71);
    assert_eq!((first_number(load(&large(2, 72))), files_in(cache.path())), (72, 2));

    // Nothing stays of a bundle that cannot be unpacked.
    assert_eq!((status_of(&large(3, 73)[..9000]), files_in(cache.path())), (INVALID_IMAGE, 2));
    for hash in 4..24 {
        load(&large(hash, 0));
    }
    assert_eq!(files_in(cache.path()), 16);
}

pub fn a_job_that_cannot_write_to_the_cache_keeps_the_code_itself() {
    let folder = tempfile::tempdir().unwrap();
    set_variable(CODE_CACHE_VARIABLE, folder.path().join("absent"));
    let mut image = large(1, 71);
    load(&image);
    image[32..].fill(0);
    assert_eq!((first_number(load(&image)), files_in(folder.path())), (71, 0));
}
