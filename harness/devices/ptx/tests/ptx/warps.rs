//! Votes, shuffles and barriers.

use crate::kernel::Kernel;

const ALL: u32 = u32::MAX;

#[test]
fn votes_count_the_members_that_have_not_exited() {
    for (statement, expected) in [
        ("vote.sync.ballot.b32 d, p, -1;", 0x0_00FF),
        ("vote.sync.ballot.b32 d, !p, 0xFFFFF;", 0xF_FF00),
        ("vote.sync.all.pred p, p, -1; selp.u32 d, 1, 0, p;", 0),
        ("vote.sync.all.pred p, q, -1; selp.u32 d, 1, 0, p;", 1),
        ("vote.sync.any.pred p, p, -1; selp.u32 d, 1, 0, p;", 1),
        ("vote.sync.any.pred p, !q, -1; selp.u32 d, 1, 0, p;", 0),
        ("vote.sync.uni.pred p, p, -1; selp.u32 d, 1, 0, p;", 0),
        ("vote.sync.uni.pred p, !q, -1; selp.u32 d, 1, 0, p;", 1),
        ("redux.sync.add.u32 d, t, -1;", 190),
        ("sub.s32 a, t, 5; redux.sync.min.s32 d, a, -1;", -5_i32 as u32),
        ("sub.s32 a, t, 5; redux.sync.min.u32 d, a, -1;", 0),
        ("sub.s32 a, t, 5; redux.sync.max.s32 d, a, -1;", 14),
        ("or.b32 a, t, 64; redux.sync.and.b32 d, a, -1;", 64),
        ("redux.sync.or.b32 d, t, -1;", 31),
        ("add.u32 a, t, 1; redux.sync.xor.b32 d, a, -1;", 20),
        ("match.all.sync.b32 d, t, 0xFFFFF;", 0),
        ("match.all.sync.b64 d|p, x, 0xFFFFF; @!p trap;", 0xF_FFFF),
        ("match.all.sync.b32 d|p, t, 0xFFFFF; @p trap;", 0),
    ] {
        let kernel = Kernel::new(&format!("setp.lt.u32 p, t, 8; setp.lt.u32 q, t, 20; {statement}"));
        assert_eq!(kernel.threads(20).results(), [expected; 20], "{statement}");
    }
    Kernel::new("shl.b64 a, t, 62; match.any.sync.b64 d, a, -1;").gives(|t| 0x1111_1111 << (t % 4));
    Kernel::new("shl.b64 a, t, 31; match.any.sync.b32 d, a, -1;").gives(|t| 0x5555_5555 << (t % 2));
}

/// The operands are those that CUDA's `__shfl_sync` and its kin pass for each width.
#[test]
fn shuffles_stay_in_their_segment() {
    for (width, by) in [(32, 1), (32, 17), (8, 3), (8, 9), (1, 0)] {
        for mode in ["up", "down", "bfly", "idx"] {
            let source = |lane: u32| match (mode, lane / width * width) {
                ("up", first) => lane.checked_sub(by).filter(|&source| source >= first),
                ("down", first) => Some(lane + by).filter(|&source| source < first + width),
                ("bfly", first) => Some(lane ^ by).filter(|&source| source < first + width),
                (_, first) => Some(first + by % width),
            };
            let bounds = (32 - width) << 8 | if mode == "up" { 0 } else { 31 };
            let body = format!(
                "mov.u32 d, t; shfl.sync.{mode}.b32 d|p, d, {by}, {bounds}, -1; @!p add.u32 d, d, 100;"
            );
            let expected = Vec::from_iter((0..32).map(|lane| source(lane).unwrap_or(lane + 100)));
            assert_eq!(Kernel::new(&body).results(), expected, "{body}");
        }
    }
    Kernel::new("sub.u32 a, 63, t; shfl.sync.idx.b32 d, t, a, 31, -1;").gives(|t| 31 - t);
}

#[test]
fn members_meet_from_different_branches_and_in_groups() {
    let apart = "setp.lt.u32 p, t, 16; @p bra LOW;
        add.u32 a, t, 100; shfl.sync.bfly.b32 d, a, 16, 31, -1; bra END;
        LOW: add.u32 b, t, 200; shfl.sync.bfly.b32 d, b, 16, 31, -1; END:";
    Kernel::new(apart).gives(|t| if t < 16 { t + 116 } else { t + 184 });

    let in_groups = "and.b32 a, t, 24; shl.b32 a, 0xFF, a; redux.sync.add.u32 d, t, a;";
    Kernel::new(in_groups).gives(|t| t / 8 * 64 + 28);

    let after_an_exit =
        "setp.lt.u32 p, t, 4; @p bra LEAVE; vote.sync.ballot.b32 d, !p, -1; bra END; LEAVE: exit; END:";
    Kernel::new(after_an_exit).gives(|t| if t < 4 { 0 } else { ALL << 4 });

    for branches in [
        "@p bra READ; st.u32 [x], 9; bar.warp.sync -1; bra END; READ: bar.warp.sync -1; ld.u32 d, [x]; END:",
        "@!p bra WRITE; bar.warp.sync -1; ld.u32 d, [x]; bra END; WRITE: st.u32 [x], 9; bar.warp.sync -1; END:",
    ] {
        Kernel::new(&format!("setp.ne.u32 p, t, 5; {branches}")).gives(|t| if t == 5 { 0 } else { 9 });
    }
}

#[test]
fn a_barrier_holds_each_warp_of_its_block() {
    for barrier in ["bar.sync 0", "barrier.sync 15", "barrier.cta.sync.aligned 3, 128", "bar.cta.sync c, e"] {
        let body = format!(
            ".shared .b32 values[100];
            mov.u32 c, 7; mov.u32 e, 128; mov.u32 d, t;
            mad.lo.u32 a, %tid.x, 4, values; sub.u32 b, 99, %tid.x; mad.lo.u32 b, b, 4, values;
            st.shared.b32 [a], d; {barrier}; ld.shared.b32 d, [b]; {barrier};
            add.u32 d, d, 1000; st.shared.b32 [a], d; {barrier}; ld.shared.b32 d, [b];"
        );
        Kernel::new(&body).threads(100).blocks(3).gives(|t| t + 1000);
    }
}

#[test]
fn a_barrier_does_not_wait_for_threads_that_have_exited() {
    let body = "setp.ge.u32 p, t, 40; @p exit; red.add.u32 [x], 1; bar.sync 0; ld.u32 d, [x];";
    Kernel::new(body).threads(128).gives(|t| if t < 40 { 40 } else { 0 });
}

#[test]
fn a_producer_arrives_and_its_consumer_waits() {
    // The third warp takes no part, and waits for both.
    let body = "setp.eq.u32 p, %warpid, 1; @p bra CONSUME; setp.eq.u32 p, %warpid, 2; @p bra END;
        PRODUCE: add.u32 a, a, 1; st.u32 [x], a; bar.arrive 1, 64; bar.sync 2, 64;
            setp.lt.u32 p, a, 10; @p bra PRODUCE; bra END;
        CONSUME: bar.sync 1, 64; ld.u32 a, [x]; add.u32 d, d, a; barrier.arrive 2, 64;
            setp.lt.u32 p, a, 10; @p bra CONSUME;
        END: bar.sync 0;";
    for seed in 0..4 {
        Kernel { seed, ..Kernel::new(body).threads(96) }.gives(|t| if t / 32 == 1 { 55 } else { 0 });
    }
}

#[test]
fn a_barrier_reduces_the_predicates_of_its_threads() {
    for (statement, expected) in [
        ("bar.red.popc.u32 d, 0, p;", 70),
        ("barrier.red.popc.aligned.u32 d, 1, 96, !p;", 10),
        ("bar.red.and.pred p, 0, p; selp.u32 d, 1, 0, p;", 0),
        ("bar.red.and.pred p, 0, q; selp.u32 d, 1, 0, p;", 1),
        ("barrier.red.or.pred p, 0, !p; selp.u32 d, 1, 0, p;", 1),
        ("bar.red.or.pred p, 0, p; bar.red.or.pred p, 0, !q; selp.u32 d, 1, 0, p;", 0),
        (
            "@p bra OTHER; barrier.red.popc.u32 d, 0, q; bra END; OTHER: barrier.red.popc.u32 d, 0, q; END:",
            80,
        ),
    ] {
        let kernel = Kernel::new(&format!("setp.lt.u32 p, t, 70; setp.lt.u32 q, t, 80; {statement}"));
        assert_eq!(kernel.threads(80).results(), [expected; 80], "{statement}");
    }
}
