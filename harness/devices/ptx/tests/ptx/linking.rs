//! Fat binaries, and symbols that their modules share.

use rankle_ptx::Library;

use crate::gpu::Gpu;
use crate::kernel::{Kernel, module};

pub const PLAIN: u64 = 0;
pub const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;

/// An entry of a fat binary, with PTX for an architecture.
pub fn entry(text: &str, architecture: u32, flags: u64) -> Vec<u8> {
    let text = [text.as_bytes(), &[0]].concat();
    let stored = if flags == LZ4 { lz4_flex::block::compress(&text) } else { text.clone() };
    let mut entry = vec![0; 64];
    for (offset, field) in [
        (0, &1_u16.to_le_bytes()[..]),
        (4, &64_u32.to_le_bytes()),
        (8, &(stored.len().next_multiple_of(8) as u64).to_le_bytes()),
        (16, &(stored.len() as u32).to_le_bytes()),
        (28, &architecture.to_le_bytes()),
        (40, &flags.to_le_bytes()),
        (56, &(text.len() as u64).to_le_bytes()),
    ] {
        entry[offset..][..field.len()].copy_from_slice(field);
    }
    entry.extend(stored);
    entry.resize(entry.len().next_multiple_of(8), 0);
    entry
}

pub fn container(entries: &[Vec<u8>]) -> Vec<u8> {
    let entries = entries.concat();
    [&rankle_fatbin::MAGIC[..], &[1, 0, 16, 0], &(entries.len() as u64).to_le_bytes(), &entries].concat()
}

fn linked(containers: &[&[Vec<u8>]]) -> Kernel {
    let containers = containers.iter().map(|entries| &*container(entries).leak());
    Kernel::on(&Gpu::new(), Library::from_containers(containers).unwrap())
}

fn cubin() -> Vec<u8> {
    [&[2], &entry("\x7fELF", 90, PLAIN)[1..]].concat()
}

#[test]
fn modules_share_public_symbols_and_keep_private_ones() {
    let caller = module(
        ".extern .global .align 8 .u64 table[2];\n.extern .shared .b32 common;\n.global .u32 own = 1;",
        "st.shared.u32 [common], 5000; and.b32 a, t, 1; mad.wide.u32 a, a, 8, table; ld.global.u64 a, [a];
         call (d), a, (), prototype; ld.global.u32 b, [own]; add.u32 d, d, b;",
    );
    let table = "
.extern .func (.reg .b32 result) first();
.weak .func (.reg .b32 result) second
()
;
.visible .global .align 8 .u64 table[2] = {first, second};
";
    let first = "
.global .u32 own = 20;
.visible .func (.reg .b32 result) first()
{ ld.global.u32 result, [own]; }
";
    let second = "
.visible .shared .b32 common;
.weak .func (.reg .b32 result) second()
{ ld.shared.u32 result, [common]; }
";
    for flags in [PLAIN, LZ4] {
        let [caller, table, first, second] =
            [&caller, table, first, second].map(|text| [entry(text, 90, flags)]);
        linked(&[&[cubin()], &table, &first, &caller, &second]).gives(|t| [21, 5001][t as usize % 2]);
    }
}

#[test]
fn the_newest_ptx_that_the_device_takes_is_chosen() {
    for (architectures, chosen) in [(&[52, 80, 100, 70][..], 80), (&[90, 80], 90), (&[120, 100], 100)] {
        let entry = |&architecture: &u32| {
            entry(&module("", &format!("mov.u32 d, {architecture};")), architecture, LZ4)
        };
        let entries = Vec::from_iter(architectures.iter().map(entry).chain([cubin()]));
        linked(&[&entries]).gives(|_| chosen);
    }
}

#[test]
fn code_that_cannot_be_read_says_how_to_build_it() {
    assert!(linked(&[&[cubin()]]).fault().detail.contains("code=compute_90"));
    assert!(linked(&[&[entry("", 90, ZSTD)]]).fault().detail.contains("--no-compress"));
}
