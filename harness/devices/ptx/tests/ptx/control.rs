//! Branches and loops: divergence, coming together again, and registers that live through them.

use crate::kernel::Kernel;

#[test]
fn lanes_take_their_own_branches() {
    let steps_to_one = "add.u32 a, t, 1;
        NEXT: setp.eq.u32 p, a, 1; @p bra DONE;
            add.u32 d, d, 1; and.b32 b, a, 1; setp.eq.u32 p, b, 0; @!p bra ODD;
            shr.u32 a, a, 1; bra.uni NEXT;
        ODD: mad.lo.u32 a, a, 3, 1; bra NEXT;
        DONE:";
    let next = |&a: &u32| (a != 1).then_some(if a.is_multiple_of(2) { a / 2 } else { 3 * a + 1 });
    let expected = |t| std::iter::successors(Some(t + 1), next).count() as u32 - 1;
    Kernel::new(steps_to_one).threads(45).blocks(2).gives(expected);
}

#[test]
fn an_indexed_branch_picks_a_label() {
    let body = "rem.u32 a, t, 3; setp.lt.u32 p, t, 30;
        cases: .branchtargets ZERO, ONE, ZERO;
        @p brx.idx a, cases;
        add.u32 d, d, 100;
        ONE: add.u32 d, d, 10;
        ZERO: add.u32 d, d, 1;";
    Kernel::new(body).gives(|t| if t < 30 { [1, 11, 1][t as usize % 3] } else { 111 });
}

#[test]
fn a_thread_that_ends_does_no_more() {
    for end in ["exit", "ret", "ret.uni"] {
        let body = format!("setp.lt.u32 p, t, 8; @p {end}; activemask.b32 d;");
        Kernel::new(&body).threads(20).gives(|t| if t < 8 { 0 } else { 0xF_FF00 });
    }
}

#[test]
fn lanes_come_together_however_the_blocks_are_laid_out() {
    let function = ".func uneven() { .reg .pred p; setp.lt.u32 p, %laneid, 9; @p ret; membar.cta; }";
    for body in [
        "@p bra JOIN; add.u32 a, a, 1; JOIN: activemask.b32 d;",
        // A rare block lies after the join.
        "@p bra RARE; JOIN: activemask.b32 d; bra END; RARE: add.u32 a, a, 1; bra JOIN; END:",
        // The exit of a loop lies before the loop.
        "bra LOOP; JOIN: activemask.b32 d; bra END;
         LOOP: setp.eq.u32 q, a, t; @q bra JOIN; add.u32 a, a, 1; bra LOOP; END:",
        "bra LOOP; JOIN: activemask.b32 d; bra END; BODY: add.u32 a, a, 1;
         LOOP: setp.ne.u32 q, a, t; @q bra BODY; bra JOIN; END:",
        // In each pass of the outer loop, the lanes meet after the inner one.
        "mov.u32 d, -1; OUTER: mov.u32 a, 0; bra INNER;
         JOIN: activemask.b32 c; and.b32 d, d, c; add.u32 b, b, 1; setp.lt.u32 q, b, 3; @q bra OUTER; bra END;
         INNER: add.u32 a, a, 1; setp.lt.u32 q, a, t; @q bra INNER; bra JOIN; END:",
        // One branch takes more than a turn.
        "@p bra JOIN; LOOP: add.u32 a, a, 1; setp.lt.u32 q, a, 5000; @q bra LOOP; JOIN: activemask.b32 d;",
        "call uneven; activemask.b32 d;",
        "@p call uneven; activemask.b32 d;",
        "@p bra OTHER; call uneven; JOIN: activemask.b32 d; bra END; OTHER: call uneven; bra JOIN; END:",
    ] {
        let kernel = Kernel::with(function, &format!("and.b32 e, t, 1; setp.eq.u32 p, e, 1; {body}"));
        assert_eq!(kernel.results(), [u32::MAX; 32], "{body}");
    }
}

/// Registers share slots, and each `%short` would take that of one whose life was cut short.
#[test]
fn a_register_keeps_its_value_while_any_path_reads_it() {
    let body = ".reg .b32 %before, %once, %changed, %last, %short<4>;
        mov.u32 %before, 1; mov.u32 %changed, 100;
        LOOP:
            mov.u32 %short0, -1; and.b32 d, d, %short0;
            setp.eq.u32 p, a, 0; @p mov.u32 %once, 10;
            setp.eq.u32 q, a, t; @q mov.u32 %changed, 200;
            add.u32 d, d, %before; add.u32 d, d, %once; add.u32 d, d, %changed;
            @p bra FIRST;
            add.u32 d, d, %last;
        FIRST:
            mov.u32 %last, 1000;
            mov.u32 %short1, -1; mov.u32 %short2, -1; lop3.b32 %short3, d, %short1, %short2, 0x80; mov.u32 d, %short3;
            add.u32 a, a, 1; setp.lt.u32 p, a, 4; @p bra LOOP;";
    Kernel::new(body).threads(6).gives(|t| 4 * 111 + 3000 + 100 * 4_u32.saturating_sub(t));
}

#[test]
fn a_loop_can_have_two_entries() {
    let body = "and.b32 b, t, 1; setp.eq.u32 p, b, 1; @p bra MIDDLE;
        TOP: add.u32 d, d, 10;
        MIDDLE: add.u32 d, d, 1; add.u32 a, a, 1; setp.lt.u32 p, a, 3; @p bra TOP;";
    Kernel::new(body).gives(|t| 33 - t % 2 * 10);
}
