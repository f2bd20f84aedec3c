//! What stops a kernel, and what the report says.

use rankle_device_model::KernelFaultKind::{self, *};

use crate::calls::{printing, text};
use crate::kernel::Kernel;

#[track_caller]
fn stops(kernel: &Kernel, kind: KernelFaultKind, detail: &str) {
    let fault = kernel.fault();
    assert!(
        fault.kind == kind && fault.detail.contains(detail),
        "{fault:?} is not {kind:?}, with `{detail}`"
    );
}

#[test]
fn each_access_is_checked() {
    let variables =
        ".shared .align 4 .b8 tile[12]; .extern .shared .b8 dynamic[]; .global .align 4 .b8 table[12];";
    for (body, kind, detail) in [
        (
            "st.u8 [x+1000], 1;",
            InvalidWrite,
            "wrote 1 B at offset 1000, past the end of a device buffer of 1000 B",
        ),
        (
            "st.v4.u32 [x+992], {1, 2, 3, 4};",
            InvalidWrite,
            "wrote 16 B at offset 992, past the end of a device buffer",
        ),
        ("mad.lo.u64 a, t, 4, x; st.u32 [a+876], 1;", InvalidWrite, "at offset 1000"),
        ("atom.add.u32 a, [x+1000], 1;", InvalidWrite, "wrote 4 B at offset 1000, past the end"),
        (
            "ld.u8 a, [x+1008];",
            InvalidRead,
            "read 1 B at offset 1008, past the end of a device buffer of 1000 B",
        ),
        ("ld.u32 a, [0];", InvalidRead, "read 4 B at 0x0, which is in no buffer that the device can reach"),
        ("st.u32 [table+12], 1;", InvalidWrite, "past the end of a managed buffer or variable of 12 B"),
        (
            "st.shared.u32 [tile+12], 1;",
            InvalidWrite,
            "offset 12, past the end of a variable in shared memory of 12 B",
        ),
        (
            "ld.shared.u8 a, [dynamic];",
            InvalidRead,
            "offset 0, past the end of a variable in shared memory of 0 B",
        ),
        ("ld.shared.u8 a, [0];", InvalidRead, "shared memory"),
        (
            ".local .b8 stack[32]; st.local.u8 [stack+32], 1;",
            InvalidWrite,
            "offset 32, past the end of a thread's stack of 32 B",
        ),
        (
            "ld.param.u32 a, [scratch+8];",
            InvalidRead,
            "offset 16, past the end of the kernel's parameters of 16 B",
        ),
        ("cvta.param.u64 a, rows; st.u32 [a], 1;", InvalidWrite, "wrote 4 B"),
        ("ld.u32 a, [x+2];", Misaligned, "which is not a multiple of 4"),
        ("st.v2.u64 [x+8], {a, b};", Misaligned, "accessed 16 B"),
        ("mad.lo.u64 a, t, 6, x; red.add.u32 [a], 1;", Misaligned, "accessed 4 B"),
        ("ld.shared.u16 a, [tile+1];", Misaligned, "accessed 2 B"),
    ] {
        stops(&Kernel::with(variables, body), kind, detail);
    }
    let allowed = "st.u8 [x+999], 7; ld.v2.u64 {a, b}, [x+992]; shr.u64 d, a, 56; setp.eq.u32 p, t, 99; @p st.u8 [0], 1;";
    Kernel::new(allowed).gives(|_| 7);
}

#[test]
fn a_trap_names_its_kernel_and_function() {
    let fault = Kernel::with(".func inner() { trap; }", "setp.eq.u32 p, t, 31; @p call inner;").fault();
    assert_eq!((fault.kind, &*fault.kernel, &*fault.function), (Trap, "test", "inner"));
    stops(&Kernel::new("brkpt;"), Trap, "ran a trap instruction");
    stops(&Kernel::new("mov.u32 a, 16; bar.sync a;"), Trap, "used barrier 16, and a block has 16");
    stops(&Kernel::new("call a, (), prototype;"), Trap, "called 0x0, which is no function");
    stops(&Kernel::new("mov.u64 a, test; call a, (x, x), prototype;"), Trap, "called the kernel test");
}

#[test]
fn a_failed_assertion_is_quoted() {
    let body = ".param .b64 p0, p1, p3, p4; .param .b32 p2;
        st.param.b64 [p0], condition; st.param.b64 [p1], file; st.param.b32 [p2], 12;
        call.uni __assertfail, (p0, p1, p2, p3, p4);";
    let kernel = Kernel::with(&(text("condition", "n > 0") + &text("file", "ring.cu")), body);
    stops(&kernel, Assertion, "failed the assertion `n > 0` at ring.cu:12");
}

#[test]
fn what_is_unknown_stops_only_a_thread_that_reaches_it() {
    let declarations = ".extern .func elsewhere();";
    let unknown_registers = ".reg .b128 wide; .reg .v2 .f32 vector;";
    for statement in [
        "multimem.st.global.u32 [x], a",
        "tex.1d.v4.s32.s32 {a, b, c, e}, [x, {t}]",
        "add.novel.s32 d, a, b",
        "add.s32 d, a",
        "add.s32 d, a, undeclared",
        "add.s32 d, a, 2 * 3",
        "mul.s32 d, a, b",
        "mul24.hi.u64 d, a, b",
        "cvt.s32.f32 d, a",
        "ld.shared::cluster.u32 d, [a]",
        "mov.u32 d, %clusterid.x",
        "mov.b128 wide, {a, b}",
        "mov.f32 d, vector.x",
        "selp.pred p, p, q, q",
    ] {
        let body =
            |guard| format!("{unknown_registers} setp.eq.u32 p, t, 99; @{guard} {statement}; mov.u32 d, 1;");
        Kernel::with(declarations, &body("p")).gives(|_| 1);
        let detail = format!("does not know the PTX instruction `@!p {statement}`");
        stops(&Kernel::with(declarations, &body("!p")), Unsupported, &detail);
    }
    Kernel::with(declarations, "setp.eq.u32 p, t, 99; @p call elsewhere;").gives(|_| 0);
    stops(&Kernel::with(declarations, "call elsewhere;"), Unsupported, "no PTX module defines elsewhere");
}

#[test]
fn the_limits_of_the_interpreter_are_not_the_kernels_fault() {
    stops(&Kernel::with(".func again() { call again; }", "call again;"), Unsupported, "calls go deeper");
    stops(&Kernel::new(".local .b8 stack[1000000];"), Unsupported, "its stack is larger");
    stops(&Kernel::new("bra NOWHERE;"), Unsupported, "no label NOWHERE");
    for format in ["%n", "%ls", "%"] {
        stops(&printing(format, ""), Unsupported, "cannot print the format");
    }
}
