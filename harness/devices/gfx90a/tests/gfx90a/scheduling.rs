//! The order of waves, and kernels that wait.

use std::time::Duration;

use rankle_device_model::{Progress, Task};

use crate::gpu::{Kernel, finish};

const POLL: &str = "global_load_dword v2, v9, s[4:5] glc; s_waitcnt vmcnt(0)";

fn rounds(task: &mut Box<dyn Task>, count: usize) -> Vec<Progress> {
    Vec::from_iter((0..count).map(|_| task.advance().unwrap()))
}

#[test]
fn the_seed_chooses_the_order_of_waves() {
    let mut kernel = Kernel::new("v_mov_b32 v2, 1; ds_add_rtn_u32 v1, v9, v2").work_items(1024);
    let mut tickets = |seed| {
        kernel.seed = seed;
        kernel.run()
    };
    assert_eq!(tickets(1), tickets(1));
    assert_ne!(tickets(1), tickets(2));
}

/// RCCL 2.13 does this between two pieces of work.
#[test]
fn a_wave_that_waits_for_memory_after_a_barrier_lets_the_others_pass() {
    let mut kernel = Kernel::new(&format!(
        "{POLL}; s_barrier; ds_read_b32 v1, v9; {POLL}; v_mov_b32 v2, 1; ds_write_b32 v9, v2"
    ))
    .work_items(256);
    for seed in 0..100 {
        kernel.seed = seed;
        assert_eq!(kernel.run(), [0; 256], "seed {seed}");
    }
}

#[test]
fn a_kernel_that_polls_waits_until_memory_changes() {
    for poll in [
        POLL,
        "global_atomic_add v2, v9, v9, s[4:5] glc; s_waitcnt vmcnt(0); s_sleep 1; buffer_wbinvl1_vol",
        "s_load_dword s10, s[4:5], 0 glc; s_waitcnt lgkmcnt(0); v_mov_b32 v2, s10; s_memrealtime s[12:13]",
        // One wave polls, and tells the others through LDS.
        &format!(
            "v_cmp_gt_u32 vcc, 64, v0; s_cbranch_vccz told; {POLL}; ds_write_b32 v9, v2; told:; s_barrier
             ds_read_b32 v2, v9; s_barrier"
        ),
    ] {
        let body =
            format!("again:; {poll}; v_cmp_eq_u32 vcc, 0, v2; s_cbranch_vccnz again; v_mov_b32 v1, v2");
        let kernel = Kernel::new(&body).work_items(128);
        let mut task = kernel.start();
        assert_eq!(rounds(&mut task, 30)[15..], [Progress::Waiting; 15], "{poll}");
        kernel.gpu.write(kernel.buffer, 1);
        finish(task).unwrap();
        assert_eq!(kernel.results(), [1; 128], "{poll}");
    }
}

#[test]
fn a_slow_kernel_works() {
    for work in [
        "v_mul_lo_u32 v1, v1, 3",
        "s_barrier",
        &format!("{POLL}; global_store_dword v9, v0, s[4:5] offset:4"),
        "s_and_b32 s11, s10, 0x7f; v_mov_b32 v2, s11; global_load_ubyte v1, v2, s[4:5]",
    ] {
        let body =
            format!("again:; {work}; s_add_u32 s10, s10, 1; s_cmp_lt_u32 s10, 1000000; s_cbranch_scc1 again");
        assert_eq!(
            rounds(&mut Kernel::new(&body).work_items(128).start(), 20),
            [Progress::Worked; 20],
            "{work}"
        );
    }
}

/// A round makes a few passes, so only skipping reaches these counts. Skipping too far would miss the equality.
#[test]
fn a_loop_that_polls_is_fast_forwarded_or_counts_as_work() {
    let counted = "v_cmp_ne_u32 vcc, 99999, v1";
    let loops = [
        (format!("v_add_u32 v1, 1, v1; {counted}"), 99_999),
        ("s_add_i32 s10, s10, -3; v_mov_b32 v1, s10; v_cmp_lt_i32 vcc, -99999, v1".into(), -99_999),
        (format!("scratch_load_dword v1, v9, off; v_add_u32 v1, 1, v1; scratch_store_dword v9, v1, off; {counted}"), 99_999),
        // The high word of a counter must get its carry.
        ("v_add_co_u32 v4, vcc, 0x10000, v4; v_addc_co_u32 v1, vcc, 0, v1, vcc; v_cmp_ne_u32 vcc, 1, v1".into(), 1),
        // As in RCCL, a count begins again, and something else happens then.
        (
            format!(
                "v_add_u32 v1, 1, v1; v_add_u32 v4, 1, v4; v_cmp_ne_u32 vcc, 33333, v4; v_cndmask_b32 v4, 0, v4, vcc
                 s_cbranch_vccnz again; {counted}"
            ),
            99_999,
        ),
        // The bits of these sums grow evenly only for a while, so no pass may be skipped.
        ("v_add_f32 v4, 1.0, v4; v_add_u32 v5, 1, v5; v_cvt_u32_f32 v1, v4; v_cmp_ne_u32 vcc, 3000, v5".into(), 3000),
        ("v_add_u32 v4, 1, v4; v_add_u32 v1, v1, v4; v_cmp_ne_u32 vcc, 3000, v4".into(), 4_501_500),
    ];
    let mut spinning = Vec::from(loops.map(|(count, expected): (String, i32)| {
        let kernel = Kernel::new(&format!("again:; {POLL}; {count}; s_cbranch_vccnz again"));
        (kernel.start(), kernel, count, expected)
    }));
    for _ in 0..100 {
        std::thread::sleep(Duration::from_millis(50));
        let ended = spinning.extract_if(.., |(task, ..)| rounds(task, 8).contains(&Progress::Done));
        ended.for_each(|(_, kernel, count, expected)| {
            assert_eq!(kernel.results(), [expected as u32; 64], "{count}")
        });
        if spinning.is_empty() {
            return;
        }
    }
    panic!("still spinning: {:?}", Vec::from_iter(spinning.iter().map(|it| &it.2)));
}

/// RCCL 2.13 writes a trace record whenever it has spun a million times.
#[test]
fn a_spin_loop_that_seldom_stores_waits_and_loses_no_store() {
    let kernel = Kernel::new(&format!(
        "s_mov_b64 exec, 1; v_mov_b32 v5, 1
         spin:; {POLL}; v_add_u32 v1, 1, v1; v_cmp_ne_u32 vcc, 9999, v1; s_cbranch_vccnz spin
         log:; {POLL}; global_atomic_add v9, v5, s[4:5] offset:4; v_add_u32 v4, 1, v4; v_cmp_ne_u32 vcc, 12, v4
         s_cbranch_vccnz log"
    ));
    let (mut task, mut worked) = (kernel.start(), 0);
    for _ in 0..100 {
        std::thread::sleep(Duration::from_millis(50));
        match task.advance().unwrap() {
            Progress::Done => break,
            progress => worked += usize::from(progress == Progress::Worked),
        }
    }
    assert_eq!(kernel.gpu.read(kernel.buffer + 4, 1), [12]);
    assert!(worked < 5, "{worked} rounds counted as work");
}
