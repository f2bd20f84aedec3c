//! Kernels from PTX text. On a GPU, these check the interpreter's reading of the manual.

use std::ffi::CString;

use super::calls::{CUDA, allocate, read, start, write};
use crate::{get, ok};

/// Statements that set `d`, the values of `a`, `b` and `c`, and the result. All are corners of the manual, or beyond it.
const CORNERS: &[(&str, [u32; 3], u32)] = &[
    ("mul.hi.s32 d, a, b;", [0x8000_0000, 3, 0], 0xFFFF_FFFE),
    ("mul24.hi.s32 d, a, b;", [0x80_0000, 0x100, 0], 0xFFFF_8000),
    ("add.cc.u32 d, a, b; addc.u32 d, c, c;", [0xFFFF_FFFF, 1, 10], 21),
    ("sub.cc.u32 d, a, b; subc.u32 d, c, 0;", [0, 1, 10], 9),
    ("sub.cc.u32 d, a, b; addc.u32 d, c, 0;", [5, 5, 10], 11),
    ("rem.s32 d, a, b;", [0xFFFF_FFF9, 2, 0], 0xFFFF_FFFF),
    ("shl.b32 d, a, b;", [1, 32, 0], 0),
    ("shr.s32 d, a, b;", [0x8000_0000, 200, 0], 0xFFFF_FFFF),
    ("bfe.s32 d, a, b, c;", [0xABCD_1234, 28, 12], 0xFFFF_FFFA),
    ("bfind.s32 d, a;", [0xFFFF_FFFB, 0, 0], 2),
    ("prmt.b32 d, a, b, c;", [0x807F, 0x8000_0000, 0xF981], 0xFFFF_0080),
    // Infinities that cancel; 1 - 1; the zeros of both signs; NaN and 2.
    ("add.f32 d, a, b;", [0x7F80_0000, 0xFF80_0000, 0], 0x7FFF_FFFF),
    ("sub.rm.f32 d, a, b;", [0x3F80_0000, 0x3F80_0000, 0], 0x8000_0000),
    ("min.f32 d, a, b;", [0, 0x8000_0000, 0], 0x8000_0000),
    ("max.f32 d, a, b;", [0x7FC0_0000, 0x4000_0000, 0], 0x4000_0000),
    // The least normal number times -0.5; 1 / 3; a tie that the smallest number breaks.
    ("mul.ftz.f32 d, a, b;", [0x0080_0000, 0xBF00_0000, 0], 0x8000_0000),
    ("div.rz.f32 d, a, b;", [0x3F80_0000, 0x4040_0000, 0], 0x3EAA_AAAA),
    ("fma.rn.f16x2 d, a, b, c;", [0x4200_4200, 0x6156_6156, 1], 0x6800_6801),
    // NaN; -1; 1 and -2.
    ("cvt.rzi.s32.f32 d, a;", [0x7FC0_0000, 0, 0], 0),
    ("cvt.rzi.u32.f32 d, a;", [0xBF80_0000, 0, 0], 0),
    ("cvt.rn.f16x2.f32 d, a, b;", [0x3F80_0000, 0xC000_0000, 0], 0x3C00_C000),
];

/// Adds the other words at `data` to the first one: in each warp, then in each block, then in the grid.
const SUM: &str = "
    .shared .u32 in_block;
    .reg .b64 mine;
    .reg .pred p, is_first;
    mov.u32 a, %tid.x;
    mov.u32 b, %ntid.x;
    mov.u32 c, %ctaid.x;
    setp.eq.u32 is_first, a, 0;
    @is_first st.shared.u32 [in_block], 0;
    bar.sync 0;
    mad.lo.u32 a, c, b, a;
    mad.wide.u32 mine, a, 4, data;
    ld.u32 d, [mine+4];
    mov.u32 c, 16;
HALVE:
    shfl.sync.down.b32 b, d, c, 31, -1;
    add.u32 d, d, b;
    shr.u32 c, c, 1;
    setp.ne.u32 p, c, 0;
    @p bra HALVE;
    mov.u32 a, %laneid;
    setp.eq.u32 p, a, 0;
    @p red.shared.add.u32 [in_block], d;
    bar.sync 0;
    ld.shared.u32 d, [in_block];
    @is_first red.add.u32 [data], d;";

/// Runs `body` on `words`, whose address it has in `data`, and returns them as it leaves them.
fn run(body: &str, words: &[u32], blocks: u32, threads: u32) -> Vec<u32> {
    let text = format!(
        ".version 7.0\n.target sm_80\n.address_size 64
        .visible .entry check(.param .u64 address) {{
            .reg .b32 a, b, c, d;
            .reg .b64 data;
            ld.param.u64 data, [address];
            {body}
        }}"
    );
    let text = CString::new(text).unwrap();
    let module = get!(usize: CUDA.cuModuleLoadData(text.as_ptr()));
    let kernel = get!(usize: CUDA.cuModuleGetFunction(module, c"check".as_ptr()));
    let data = allocate(size_of_val(words));
    write(data, &Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())));
    let parameters = [&raw const data];
    ok!(CUDA.cuLaunchKernel(
        kernel,
        blocks,
        1u32,
        1u32,
        threads,
        1u32,
        1u32,
        0u32,
        0usize,
        &parameters,
        0usize
    ));
    ok!(CUDA.cuCtxSynchronize());
    ok!(CUDA.cuModuleUnload(module));
    read(data, size_of_val(words)).as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

/// The sources come from memory, so that the GPU computes each result, and not its compiler.
pub fn instructions_give_the_results_of_the_manual() {
    start();
    for &(statements, sources, expected) in CORNERS {
        let body = format!(
            "ld.u32 a, [data]; ld.u32 b, [data+4]; ld.u32 c, [data+8]; {statements} st.u32 [data], d;"
        );
        assert_eq!(run(&body, &sources, 1, 1)[0], expected, "{statements} of {sources:x?}");
    }
}

pub fn warps_and_blocks_add_up_together() {
    start();
    assert_eq!(run(SUM, &Vec::from_iter(0..=3 * 96), 3, 96)[0], (0..=3 * 96).sum::<u32>());
}
