//! Builds compressed cubins and HIP bundles. The fuzzer starts from them too.

use std::io::Write;

use crate::fatbin::*;

pub const LZ4: usize = 0x2000;
pub const ZSTD: usize = 0x8000;
pub const KERNELS: &[(&str, usize)] = &[("_Z3sumIfEvv", 100), ("_Z3sumIiEvv", 200), ("fill", 70)];

pub fn compress(flag: usize, bytes: &[u8]) -> Vec<u8> {
    match flag {
        LZ4 => lz4_flex::block::compress(bytes),
        ZSTD => zstd::encode_all(bytes, 1).unwrap(),
        _ => bytes.to_vec(),
    }
}

pub fn packed_cubin(flag: usize) -> Vec<u8> {
    let cubin = cubin(KERNELS);
    entry(2, 90, flag, &compress(flag, &cubin), cubin.len())
}

/// A code object with one kernel, 300 bytes of code and 64 of data.
pub fn code_object(kernel: &str) -> Vec<u8> {
    let symbols = [(kernel.to_owned(), 2, 0, 3, 256), (format!("{kernel}.kd"), 1, 0, 4, 64)];
    let mut sections = symbol_table(11, &symbols);
    sections.extend([section(".text", vec![7; 300]), section(".rodata", vec![1; 64])]);
    elf(224, sections)
}

pub fn bundle(targets: &[&str], object: &[u8]) -> Vec<u8> {
    let mut bundle = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &pack(&[(targets.len() + 1, 8)])].concat();
    let mut add = |id: &str, offset, size| {
        bundle.extend(pack(&[(offset, 8), (size, 8), (id.len(), 8)]));
        bundle.extend(id.bytes());
    };
    add("host-x86_64-unknown-linux", 512, 0);
    for (index, target) in targets.iter().enumerate().rev() {
        let id = format!("hipv4-amdgcn-amd-amdhsa--{target}");
        add(&id, 512 + index * object.len(), object.len());
    }
    bundle.resize(512, 0);
    [bundle, object.repeat(targets.len())].concat()
}

pub fn compressed_bundle(version: usize, method: usize, bundle: &[u8]) -> Vec<u8> {
    let stream = if method == 0 {
        let mut encoder = flate2::write::ZlibEncoder::new(vec![], Default::default());
        encoder.write_all(bundle).unwrap();
        encoder.finish().unwrap()
    } else {
        compress(ZSTD, bundle)
    };
    let (total, unpacked) = [(0, 4), (4, 4), (8, 8)][version - 1];
    let size = 16 + total + unpacked + stream.len();
    let header = [(version, 2), (method, 2), (size, total), (bundle.len(), unpacked), (0, 8)];
    [b"CCOB".to_vec(), pack(&header), stream].concat()
}

pub fn hip_library(bundles: &[Vec<u8>]) -> Vec<u8> {
    elf(62, vec![section(".hip_fatbin", bundles.join(&[0; 37][..]))])
}

pub fn whole_files() -> Vec<Vec<u8>> {
    let cuda = container(&[0, LZ4, ZSTD].map(packed_cubin));
    let hip = bundle(&["gfx90a", "gfx942"], &code_object("k"));
    vec![
        cuda_library(std::slice::from_ref(&cuda)),
        hip_library(std::slice::from_ref(&hip)),
        compressed_bundle(1, 0, &hip),
        compressed_bundle(3, 1, &hip),
        cuda,
        hip,
    ]
}
