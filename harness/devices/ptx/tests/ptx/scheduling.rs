//! The order of warps, and kernels that wait.

use std::time::Duration;

use rankle_device_model::{Progress, Task};
use rankle_ptx::Library;

use crate::kernel::{Kernel, Running, module};

fn rounds(running: &mut Running, count: usize) -> Vec<Progress> {
    Vec::from_iter((0..count).map(|_| running.task.advance().unwrap()))
}

#[test]
fn the_seed_chooses_the_order_of_warps() {
    let tickets = |seed| Kernel { seed, ..Kernel::new("atom.add.u32 d, [x], 1;").threads(512) }.results();
    assert_eq!(tickets(1), tickets(1));
    assert_ne!(tickets(1), tickets(2));
}

#[test]
fn a_kernel_that_polls_waits_until_memory_changes() {
    for poll in [
        "ld.volatile.global.u32 d, [x];",
        "ld.acquire.sys.u32 d, [x]; nanosleep.u32 100;",
        "atom.or.b32 d, [x], 0;",
        "ld.relaxed.gpu.u32 d, [x]; add.u32 a, a, 1; membar.sys;",
        // One thread polls, and the others wait for it at a barrier.
        "setp.eq.u32 q, t, 0; @q ld.volatile.u32 a, [x]; setp.ne.u32 q, a, 0; bar.red.popc.u32 d, 0, q;",
    ] {
        let kernel = Kernel::new(&format!("POLL: {poll} setp.eq.u32 p, d, 0; @p bra POLL;")).threads(70);
        let mut running = kernel.start().unwrap();
        assert_eq!(rounds(&mut running, 20)[10..], [Progress::Waiting; 10], "{poll}");
        kernel.gpu.write(kernel.scratch, &[1_u32]);
        assert_eq!(running.finish().unwrap(), [1; 70], "{poll}");
    }
}

#[test]
fn a_barrier_that_is_never_complete_waits() {
    let mut running = Kernel::new("bar.sync %warpid;").threads(64).start().unwrap();
    assert_eq!(rounds(&mut running, 5)[2..], [Progress::Waiting; 3]);
}

#[test]
fn a_slow_kernel_works() {
    for work in [
        "mul.lo.u32 d, d, 3;",
        "ld.u32 d, [x];",
        "bar.sync 0;",
        "ld.volatile.u32 d, [x]; st.u32 [x+4], a;",
        "and.b32 b, a, 127; mad.wide.u32 b, b, 4, x; ld.volatile.u32 d, [b];",
    ] {
        let body = format!("LOOP: {work} add.u32 a, a, 1; setp.lt.u32 p, a, 1000000; @p bra LOOP;");
        let mut running = Kernel::new(&body).threads(64).start().unwrap();
        assert_eq!(rounds(&mut running, 20), [Progress::Worked; 20], "{work}");
    }
}

/// A round makes a few passes, so only skipping reaches these counts. Skipping too far would miss the equality.
#[test]
fn a_counted_spin_loop_is_fast_forwarded_to_its_exit() {
    let loops = [
        "add.u32 d, d, 1; setp.ne.u32 p, d, 99999;",
        "add.u64 d, d, 3; setp.lt.u64 p, d, 99999;",
        "add.u32 d, d, 1; add.s32 b, b, -2; setp.ne.s32 p, b, -199998;",
        // As in NCCL, a count begins again, and something else happens then.
        "add.u32 d, d, 1; add.u32 b, b, 1; setp.eq.u32 q, b, 33333; selp.u32 b, 0, b, q;
         @q add.u32 c, c, 1; setp.ne.u32 p, c, 3;",
    ];
    let start =
        |count| Kernel::new(&format!("SPIN: ld.volatile.u32 a, [x]; {count} @p bra SPIN;")).start().unwrap();
    let mut spinning = Vec::from(loops.map(|count| (count, start(count))));
    for _ in 0..100 {
        std::thread::sleep(Duration::from_millis(50));
        for (count, running) in
            spinning.extract_if(.., |(_, running)| rounds(running, 3).contains(&Progress::Done))
        {
            assert!(running.finish().unwrap().iter().all(|&d| d as u32 == 99_999), "{count}");
        }
        if spinning.is_empty() {
            return;
        }
    }
    panic!("this loop still spins: {}", spinning[0].0);
}

/// The sender overwrites its lines with ever higher numbers, on a thread of its own. So data is never below its flag.
#[test]
fn a_flag_is_never_seen_before_its_data() {
    const STEPS: u32 = 200_000;

    // LL has a flag after each 4 bytes, and LL128 one in the last 8 bytes of 8 lanes.
    let ll = (
        "st.volatile.global.v4.u32 [e], {d, d, d, d};",
        "ld.volatile.global.v4.u32 {a, d, b, c}, [e]; setp.lt.u32 p, a, d; setp.lt.or.u32 p, b, c, p;",
    );
    let ll128 = (
        "st.volatile.global.v2.u64 [e], {d, d};",
        "ld.volatile.global.v2.u64 {a, b}, [e]; shfl.sync.idx.b32 d, b, 7, 0x181F, -1;
         min.u32 a, a, b; setp.lt.u32 p, a, d;",
    );
    for (send, receive) in [ll, ll128] {
        let looping =
            |step| format!("mad.lo.u64 e, t, 16, x; LOOP: {step} setp.lt.u32 p, d, {STEPS}; @p bra LOOP;");
        let sender = Kernel::new(&looping(format!("add.u64 d, d, 1; {send}")));
        let receive = format!("{receive} @p trap; redux.sync.min.u32 d, d, -1;");
        let receiver = Kernel::on(&sender.gpu, Library::from_text(module("", &looping(receive))).unwrap());
        let mut receiving = Kernel { scratch: sender.scratch, ..receiver }.start().unwrap();
        std::thread::scope(|scope| {
            let sending = scope.spawn(|| sender.gives(|_| STEPS));
            while !sending.is_finished() {
                receiving.task.advance().unwrap();
            }
        });
        assert!(receiving.finish().unwrap().iter().all(|&d| d as u32 == STEPS));
    }
}

#[test]
fn a_loop_that_computes_while_it_polls_is_work() {
    let works_after_a_pause = |body: &str| {
        let mut running =
            Kernel::new(&format!("LOOP: ld.volatile.u32 a, [x]; {body} bra LOOP;")).start().unwrap();
        rounds(&mut running, 5);
        std::thread::sleep(Duration::from_millis(50));
        rounds(&mut running, 5).contains(&Progress::Worked)
    };
    assert!(works_after_a_pause("mad.lo.u32 d, d, 69069, 1;"));
    assert!(works_after_a_pause("add.u32 b, b, 1; add.u32 d, d, b;"));
    assert!(!works_after_a_pause("add.u32 b, b, 1; and.b32 d, b, 1023;"));
    assert!(!works_after_a_pause("mov.u64 d, %globaltimer;"));
}
