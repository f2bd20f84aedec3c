//! `atom` and `red`.

use crate::kernel::{Kernel, evaluate};
use crate::table::{d, s};

#[test]
fn an_atomic_operation_stores_the_new_value_and_returns_the_old() {
    let cases: &[(&str, i128, &str, i128)] = &[
        ("add.u32", 0xFFFF_FFFF, "2", 1),
        ("add.s32", 1, "-3", 0xFFFF_FFFE),
        ("add.u64", 0xFFFF_FFFF, "2", 0x1_0000_0001),
        ("and.b32", 0b1100, "0b1010", 0b1000),
        ("or.b64", 0b1100, "0b1010", 0b1110),
        ("xor.b32", 0b1100, "0b1010", 0b0110),
        ("min.u32", 5, "-1", 5),
        ("min.s32", 5, "-1", 0xFFFF_FFFF),
        ("max.u64", 5, "-1", -1),
        ("max.s64", 5, "-1", 5),
        ("inc.u32", 4, "5", 5),
        ("inc.u32", 5, "5", 0),
        ("dec.u32", 5, "5", 4),
        ("dec.u32", 0, "5", 5),
        ("dec.u32", 6, "3", 3),
        ("exch.b64", 5, "-7", -7),
        ("cas.b16", 5, "5, -1", 0xFFFF),
        ("cas.b32", 0xFFFF_FFFF, "-1, 7", 7),
        ("cas.b64", 5, "0x100000005, 7", 5),
        ("add.f32", s(1.5), "2.0", s(3.5)),
        ("add.f64", 1, "0d0000000000000001", 2),
        ("add.f64", d(0.1), "0.2", d(0.1 + 0.2)),
        ("add.noftz.f16", 1, "1", 2),
        ("add.noftz.bf16", 0x3F80, "0x3F80", 0x4000),
        ("add.noftz.f16x2", 0x3C00_4000, "0x3C00C000", 0x4000_0000),
        ("add.noftz.bf16x2", 0x3F80_4000, "0x3F80C000", 0x4000_0000),
    ];
    for &(form, old, operands, new) in cases {
        let mut statements = vec![format!("atom.acq_rel.gpu.global.{form} b, [row], {operands};")];
        if !form.starts_with("cas") && !form.starts_with("exch") {
            statements.push(format!("red.release.sys.{form} [row], {operands}; mov.u64 b, a;"));
        }
        // A thread's row begins with `a`.
        for statement in statements {
            let body = format!("{statement} setp.ne.u64 p, a, b; @p trap; ld.u64 d, [row];");
            assert_eq!(evaluate(&body, &[[old as u64]]), [new as u64], "{statement} on {old:#x}");
        }
    }
}

#[test]
fn subnormal_sums_are_flushed_only_in_global_memory() {
    for (address, space, expected) in [
        ("mov.u64 a, x;", ".global", 0),
        ("mov.u64 a, x;", "", 0),
        ("mov.u64 a, sum;", ".shared", 32),
        ("cvta.shared.u64 a, sum;", "", 32),
    ] {
        let body = format!(
            ".shared .f32 sum; {address} st{space}.b32 [a], 0; red{space}.add.f32 [a], 0f00000001; ld{space}.b32 d, [a];"
        );
        assert_eq!(Kernel::new(&body).results(), [expected; 32], "{body}");
    }
}

#[test]
fn each_thread_gets_its_own_ticket() {
    let mut tickets = Kernel::new("atom.add.u32 d, [x], 1;").threads(70).blocks(3).results();
    tickets.sort_unstable();
    assert_eq!(tickets, Vec::from_iter(0..210));
}

/// Lanes that wait for the lock must give way to the one of their own warp that holds it.
#[test]
fn a_spin_lock_admits_one_thread_at_a_time() {
    let body = "LOCK: atom.acquire.gpu.cas.b32 a, [x], 0, 1; setp.ne.u32 p, a, 0; @p bra LOCK;
        ld.u32 b, [x+4]; add.u32 b, b, 1; st.u32 [x+4], b;
        atom.release.gpu.exch.b32 _, [x], 0;";
    let kernel = Kernel::new(body).threads(40).blocks(2);
    kernel.results();
    assert_eq!(kernel.words(2), [0, 80]);
}
