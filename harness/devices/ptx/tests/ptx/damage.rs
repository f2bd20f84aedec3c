//! Damaged code gives an error, and never a panic, a hang or a huge allocation.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use rankle_device_model::{KernelFaultKind, Task};
use rankle_kernels::Result;
use rankle_ptx::Library;

use crate::gpu::Gpu;
use crate::kernel::{Kernel, module};
use crate::linking::{LZ4, PLAIN, container, entry};

/// It has blanks between its tokens, so that they are easy to replace.
fn sample() -> String {
    module(
        ".global .align 8 .u64 table [ 2 ] = { twice , 0xFF00 ( table ) } ; .shared .b32 tile [ 32 ] ;
        .func ( .param .b32 out ) twice ( .reg .b32 in ) { add.u32 in , in , in ; st.param.b32 [ out ] , in ; }",
        ".reg .b32 %r < 4 > ; .local .align 4 .b8 stack [ 8 ] ; cases : .branchtargets A , B ;
        A : ld.u64 a , [ table ] ; call ( %r1 ) , a , ( t ) ; st.local.v2.b16 [ stack + 4 ] , { %r1 , 1 } ;
        shfl.sync.up.b32 d | p , t , 1 , 0 , -1 ; @ ! p atom.shared.add.f32 b , [ tile ] , 1.5 ;
        bar.red.popc.u32 d , 1 , 32 , p ; brx.idx 1 , cases ; B :",
    )
}

/// Runs for a while, since damage can make a loop endless.
fn survives(gpu: &Arc<Gpu>, library: Result<Library>) -> bool {
    gpu.free_buffers();
    let Ok(Ok(mut running)) = library.map(|library| Kernel::on(gpu, library).start()) else {
        return true;
    };
    (0..3).find_map(|_| running.task.advance().err()).is_none_or(|fault| !fault.detail.contains("panicked"))
}

fn for_each<S: Strategy>(cases: u32, strategy: S, library: impl Fn(S::Value) -> Result<Library>) {
    let gpu = Gpu::new();
    let config = ProptestConfig { cases, failure_persistence: None, ..ProptestConfig::default() };
    proptest!(config, |(value in strategy)| prop_assert!(survives(&gpu, library(value))));
}

#[test]
fn text_with_wrong_tokens_is_survived() {
    let sample = sample();
    Kernel::on(&Gpu::new(), Library::from_text(sample.clone()).unwrap()).gives(|_| 31);
    let words = Vec::from_iter(sample.split(' ').chain(["", "0", "4294967295", "é", "\"", "/*", ".pred"]));
    let changes = prop::collection::vec((any::<Index>(), any::<Index>()), 1..4);
    for_each(1000, changes, |changes| {
        let mut damaged = Vec::from_iter(sample.split(' '));
        changes.iter().for_each(|(place, word)| *place.get_mut(&mut damaged) = *word.get(&words));
        Library::from_text(damaged.join(" "))
    });
    for_each(100, 0..sample.len(), |length| Library::from_text(sample[..length].to_owned()));
}

#[test]
fn instructions_with_wrong_types_are_survived() {
    let words = |list: &'static str| select(Vec::from_iter(list.split_whitespace()));
    let opcodes = words(
        "mov selp slct cvt cvt.rni cvt.sat set.lt setp.lt testp.normal ld ld.v4 st atom.inc atom.add red.cas add add.cc \
         subc mad.hi madc.hi mul24.hi mul.wide div div.rz sad dp4a dp2a.hi min.relu abs shr shf.l.wrap bfe bfi bfind \
         clz brev fns bmsk.wrap szext.wrap prmt lop3 fma.rm sqrt.rp redux.sync.inc match.any.sync vote.sync.all",
    );
    let types =
        prop::collection::vec(words("pred b8 s8 u16 s16x2 s32 u64 s64 f16 bf16x2 e4m3x2 f32 f64"), 1..3);
    let operands = prop::collection::vec(words("a a a a x -1 -1 p [x] {a,b} {a,b,c,e}"), 1..5);
    for_each(1000, (opcodes, types, operands), |(opcode, types, operands)| {
        Library::from_text(module("", &format!("{opcode}.{} d, {};", types.join("."), operands.join(", "))))
    });
}

#[test]
fn fat_binaries_with_wrong_bytes_are_survived() {
    // The headers are in the first 80 bytes.
    let changes = prop::collection::vec((prop_oneof![0..80_usize, 0..800_usize], any::<u8>()), 1..4);
    for_each(500, (select(&[PLAIN, LZ4][..]), changes, any::<bool>()), |(flags, changes, alone)| {
        let mut damaged = container(&[entry(&sample(), 90, flags)]);
        let length = damaged.len();
        changes.into_iter().for_each(|(place, byte)| damaged[place % length] = byte);
        Library::from_containers(std::iter::repeat_n(&*damaged.leak(), if alone { 1 } else { 2 }))
    });
}

#[test]
fn absurd_declarations_are_refused() {
    const HUGE: &str = "[4000000000][4000000000][4000000000]";

    for text in [
        ".entry test(.param .b8 large[4000000000]) {}".to_owned(),
        ".entry test(.param .b8 first, .param .align 2147483648 .b8 second) {}".to_owned(),
        ".entry test() { .reg .b32 %r<4000000000>; }".to_owned(),
        format!(".entry test() {{ .local .b8 first{HUGE}; .local .b64 second{HUGE}; st.u8 [second], 1; }}"),
        format!(".entry test() {{ .shared .b8 large{HUGE}; st.u8 [large], 1; }}"),
        format!(".global .b8 large{HUGE}; .entry test() {{ st.u8 [large], 1; }}"),
        ".global .u64 broken = missing; .entry test() { st.u8 [broken], 1; }".to_owned(),
    ] {
        let Ok(kernel) = Library::from_text(text.clone()).map(|library| Kernel::on(&Gpu::new(), library))
        else {
            continue;
        };
        // A second launch must not find half of what the first one made.
        for fault in [kernel.fault(), kernel.fault()] {
            let is_refusal = fault.kind == KernelFaultKind::Unsupported && !fault.detail.contains("panicked");
            assert!(is_refusal, "{text}: {fault:?}");
        }
    }
}
