//! A small code object and bundles of it, made from bytes since no linker for AMD's GPUs is at hand.
//!
//! Each work-item of its kernels copies one word to the buffer in the first argument:
//! `copy(to, from)` from the second, `arguments(to, byte, long)` from its own arguments, and `packet(to)` from its
//! dispatch packet. Its variables are `numbers`, which holds [`NUMBERS`]; `third`, which points to the third of those;
//! and `managed`, a null pointer.

pub const NUMBERS: [u32; 4] = [11, 22, 33, 44];
pub const FIXED_LDS_BYTES: u32 = 1024;
pub const MOST_WORK_ITEMS: u32 = 256;
pub const GFX90A: &str = "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-";
pub const GFX942: &str = "hipv4-amdgcn-amd-amdhsa--gfx942";

/// Where the parts are, in the file and in memory.
const SEGMENTS: u64 = 0x40;
const SECTIONS: u64 = 0x100;
const DYNAMIC: u64 = 0x280;
const RELOCATIONS: u64 = 0x2c0;
const SYMBOLS: u64 = 0x300;
const NAMES: u64 = 0x400;
const NOTE: u64 = 0x500;
const DESCRIPTORS: u64 = 0xd00;
const CODE: u64 = 0x1000;
const VARIABLES: u64 = 0x2000;
const END: u64 = VARIABLES + 32;

/// The offset, the size and the kind of each argument.
type Arguments = &'static [(u8, u8, &'static str)];

/// Each kernel's name, the scalar registers that point to its source, and its arguments after the first.
const KERNELS: [(&str, u32, Arguments); 3] = [
    ("copy", 6, &[(8, 8, "global_buffer")]),
    ("packet", 0, &[]),
    (
        "arguments",
        2,
        &[
            (8, 1, "by_value"),
            (16, 8, "by_value"),
            (24, 4, "hidden_block_count_x"),
            (28, 4, "hidden_block_count_y"),
            (32, 2, "hidden_group_size_x"),
            (34, 2, "hidden_remainder_x"),
            (36, 2, "hidden_grid_dims"),
            (40, 4, "hidden_dynamic_lds_size"),
            (48, 8, "hidden_hostcall_buffer"),
        ],
    ),
];

/// The packet is in `s[0:1]`, and the arguments are in `s[2:3]`.
fn code(source: u32) -> Vec<u8> {
    let instructions: [&[u32]; 9] = [
        &[0xc006_0101, 0],                      // s_load_dwordx2 s[4:5], s[2:3], 0
        &[0xc006_0181, 8],                      // s_load_dwordx2 s[6:7], s[2:3], 8
        &[0x2600_00ff, 0x3ff],                  // v_and_b32 v0, 0x3ff, v0
        &[0x2400_0082],                         // v_lshlrev_b32 v0, 2, v0
        &[0xbf8c_0000],                         // s_waitcnt 0
        &[0xdc50_8000, 1 << 24 | source << 16], // global_load_dword v1, v0, s[source:source + 1]
        &[0xbf8c_0000],                         // s_waitcnt 0
        &[0xdc70_8000, 0x0004_0100],            // global_store_dword v0, v1, s[4:5]
        &[0xbf81_0000],                         // s_endpgm
    ];
    instructions.concat().into_iter().flat_map(u32::to_le_bytes).collect()
}

/// Little-endian integers of these widths.
fn fields<const COUNT: usize>(widths: [usize; COUNT], values: [u64; COUNT]) -> Vec<u8> {
    widths
        .into_iter()
        .zip(values)
        .flat_map(|(width, value)| value.to_le_bytes().into_iter().take(width))
        .collect()
}

/// The kernels, in MessagePack.
fn metadata() -> Vec<u8> {
    let text = |text: &str| [&[0xd9, text.len() as u8], text.as_bytes()].concat();
    let number = |number: u32| [&[0xce][..], &number.to_be_bytes()].concat();
    let list = |items: Vec<Vec<u8>>| [vec![0x90 | items.len() as u8], items.concat()].concat();
    let map = |items: &[(&str, Vec<u8>)]| {
        let pairs = items.iter().flat_map(|(key, value)| [text(key), value.clone()].concat());
        Vec::from_iter([0x80 | items.len() as u8].into_iter().chain(pairs))
    };
    let argument = |&(offset, size, kind): &(u8, u8, &str)| {
        map(&[(".offset", vec![offset]), (".size", vec![size]), (".value_kind", text(kind))])
    };
    let kernel = |(name, _, arguments): (&str, u32, Arguments)| {
        map(&[
            (".name", text(name)),
            (".symbol", text(&format!("{name}.kd"))),
            (".args", list([(0, 8, "global_buffer")].iter().chain(arguments).map(argument).collect())),
            (".kernarg_segment_size", number(64)),
            (".group_segment_fixed_size", number(FIXED_LDS_BYTES)),
            (".private_segment_fixed_size", number(16)),
            (".max_flat_workgroup_size", number(MOST_WORK_ITEMS)),
            (".vgpr_count", number(2)),
            (".uses_dynamic_stack", vec![0xc2]),
        ])
    };
    map(&[("amdhsa.kernels", list(KERNELS.map(kernel).into()))])
}

pub fn code_object() -> Vec<u8> {
    let mut file = vec![0; END as usize];
    let mut put = |at: u64, bytes: &[u8]| file[at as usize..][..bytes.len()].copy_from_slice(bytes);
    let variables = [("numbers", 0, 16), ("third", 16, 8), ("managed", 24, 8)];
    let mut objects =
        Vec::from(variables.map(|(name, offset, bytes)| (name.to_owned(), VARIABLES + offset, bytes)));
    for (index, (name, source, _)) in (0..).zip(KERNELS) {
        let (descriptor, entry) = (DESCRIPTORS + 64 * index, CODE + 256 * index);
        put(descriptor, &fields([4, 4, 8, 8], [FIXED_LDS_BYTES.into(), 16, 64, entry - descriptor]));
        // It has four registers of the user's, for the packet and the arguments.
        put(descriptor + 52, &fields([4, 2], [4 << 1, 0b1010]));
        put(entry, &code(source));
        objects.push((format!("{name}.kd"), descriptor, 64));
    }
    for (index, (name, address, bytes)) in (1..).zip(&objects) {
        put(SYMBOLS + 24 * index, &fields([4, 2, 2, 8, 8], [16 * index, 0x11, 1, *address, *bytes]));
        put(NAMES + 16 * index, name.as_bytes());
    }
    let metadata = metadata();
    let note = [fields([4; 3], [7, metadata.len() as u64, 32]), b"AMDGPU\0\0".into(), metadata].concat();
    put(NOTE, &note);
    put(VARIABLES, NUMBERS.map(u32::to_le_bytes).as_flattened());
    put(RELOCATIONS, &fields([8; 3], [VARIABLES + 16, 13, VARIABLES + 8]));
    put(DYNAMIC, &fields([8; 4], [5, NAMES, 6, SYMBOLS]));

    // The kind, the place and the size of each section, and the section that has its names.
    let sections = [
        (3, NAMES, 256, 0),
        (11, SYMBOLS, 24 * 7, 1),
        (4, RELOCATIONS, 24, 2),
        (7, NOTE, note.len() as u64, 0),
    ];
    for (index, (kind, at, bytes, link)) in (1..).zip(sections) {
        put(SECTIONS + 64 * index, &fields([4, 4, 8, 8, 8, 8, 4], [0, kind, 2, at, at, bytes, link]));
    }
    for (index, (kind, at, bytes)) in (0..).zip([(1, 0, END), (2, DYNAMIC, 48)]) {
        put(SEGMENTS + 56 * index, &fields([4, 4, 8, 8, 8, 8, 8], [kind, 7, at, at, at, bytes, bytes]));
    }
    put(0, b"\x7fELF\x02\x01\x01\x40\x03");
    put(16, &fields([2, 2, 4, 8, 8, 8, 4], [3, 224, 1, 0, SEGMENTS, SECTIONS, 0x53f]));
    put(52, &fields([2; 5], [64, 56, 2, 64, 5]));
    file
}

/// A plain bundle with these targets and contents. Each begins a page, as the compiler has it.
pub fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let (mut index, mut whole) = (b"__CLANG_OFFLOAD_BUNDLE__".to_vec(), vec![0; 4096]);
    index.extend(fields([8], [entries.len() as u64]));
    for (target, contents) in entries {
        whole.resize(whole.len().next_multiple_of(4096), 0);
        index.extend(fields([8; 3], [whole.len(), contents.len(), target.len()].map(|it| it as u64)));
        index.extend(target.bytes());
        whole.extend_from_slice(contents);
    }
    whole[..index.len()].copy_from_slice(&index);
    whole
}

/// A compressed bundle of this `version`. Its Zstandard frame stores each block as it is, or as one repeated byte.
pub fn compressed(version: u64, hash: u64, plain: &[u8]) -> Vec<u8> {
    const BLOCK_BYTES: usize = 64 << 10;
    let mut frame = vec![0x28, 0xb5, 0x2f, 0xfd, 0, 0x38];
    for block in plain.chunks(BLOCK_BYTES) {
        let is_repeated = block[1..] == block[..block.len() - 1];
        frame.extend(fields([3], [(block.len() as u64) << 3 | u64::from(is_repeated) << 1]));
        frame.extend(if is_repeated { &block[..1] } else { block });
    }
    frame.extend([1, 0, 0]);
    let width = if version == 2 { 4 } else { 8 };
    let sizes = [16 + 2 * width + frame.len(), plain.len()].map(|it| it as u64);
    [b"CCOB".into(), fields([2, 2, width, width, 8], [version, 1, sizes[0], sizes[1], hash]), frame].concat()
}
