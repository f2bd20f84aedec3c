//! Loads, stores, state spaces and special registers.

use crate::kernel::{Kernel, evaluate};
use crate::table::check;

/// A thread's row begins with `a`, `b`, `c` and `e`.
#[test]
fn loads_extend_and_stores_cut() {
    const BYTES: i128 = 0x8786_8584_8382_8180;

    check(&[
        ("ld.u8 d, [row+1]; mov.b64 d, d;", &[BYTES], 0x81),
        ("ld.s8 d, [row+1]; mov.b64 d, d;", &[BYTES], 0x81 - 0x100),
        ("ld.b16 d, [row+2]; mov.b64 d, d;", &[BYTES], 0x8382),
        ("ld.s16 d, [row+2]; mov.b64 d, d;", &[BYTES], 0x8382 - 0x1_0000),
        ("ld.u32 d, [row+4]; mov.b64 d, d;", &[BYTES], 0x8786_8584),
        ("ld.s32 d, [row+4]; mov.b64 d, d;", &[BYTES], 0x8786_8584 - 0x1_0000_0000),
        ("add.u64 b, row, 8; ld.f64 d, [b+-8];", &[BYTES], BYTES),
        ("ld.v2.s8 {b, c}, [row]; mov.b32 d, {c, b};", &[BYTES], 0xFF80_FF81),
        ("ld.v4.u16 {a, _, c, e}, [row]; mov.b64 d, {e, c, 0, a};", &[BYTES], 0x8180_0000_8584_8786),
        ("st.u8 [row+1], b; ld.u64 d, [row];", &[BYTES, 0x1234], 0x8786_8584_8382_3480),
        ("st.b16 [row+2], -1; ld.u64 d, [row];", &[BYTES], 0x8786_8584_FFFF_8180),
        ("st.f32 [row], 1.0; ld.u64 d, [row];", &[BYTES], 0x8786_8584_3F80_0000),
        ("st.v4.u8 [row+4], {b, 1, b, 2}; ld.u64 d, [row];", &[BYTES, -1], 0x02FF_01FF_8382_8180),
    ]);
}

#[test]
fn vectors_keep_their_order_in_each_space() {
    let variables = ".shared .align 32 .b8 in_shared[1024]; .local .align 32 .b8 in_local[64];";
    for (space, address) in [
        (".global", "mad.lo.u64 e, t, 32, x;"),
        (".shared", "mad.lo.u32 e, t, 32, in_shared;"),
        (".shared::cta", "cvta.shared.u64 e, in_shared; mad.lo.u64 e, t, 32, e; cvta.to.shared.u64 e, e;"),
        ("", "mad.lo.u64 e, t, 32, in_shared; cvta.shared.u64 e, e;"),
        (".local", "mov.u64 e, in_local+32;"),
        ("", "cvta.local.u64 e, in_local;"),
    ] {
        for bits in [8, 16, 32, 64] {
            let (second, third) = (bits / 8, bits / 4);
            let body = format!(
                "{variables} {address}
                st{space}.v4.u{bits} [e], {{1, t, 3, 4}}; st{space}.v2.u{bits} [e+{third}], {{5, 6}};
                ld{space}.v4.u{bits} {{a, _, c, d}}, [e]; ld{space}.u{bits} b, [e+{second}];
                mov.b32 d, {{a, b, c, d}};"
            );
            let expected = Vec::from_iter((0..30).map(|t| 0x0605_0001 | t << 8));
            assert_eq!(Kernel::new(&body).threads(30).results(), expected, "{body}");
        }
    }
}

#[test]
fn ordering_and_caching_change_no_value() {
    let loads = "ld.weak ld.volatile ld.relaxed.cta ld.acquire.gpu ld.mmio.relaxed.sys ld.ca ld.cg ld.cs ld.lu ld.cv \
        ld.global.nc ld.global.L1::no_allocate.L2::128B ldu.global";
    let stores =
        "st.weak st.volatile st.relaxed.cluster st.release.sys st.wb st.cg st.cs st.wt st.L1::evict_last";
    let others =
        "membar.cta; membar.gl; membar.sys; fence.sc.gpu; fence.acq_rel.sys; fence.cta; fence.proxy.alias;
        prefetch.global.L2 [x]; prefetchu.L1 [x]; nanosleep.u32 10;
        griddepcontrol.wait; griddepcontrol.launch_dependents;";
    for (load, store) in loads.split_whitespace().zip(stores.split_whitespace().cycle()) {
        let body = format!("{store}.u64 [row+8], a; {others} {load}.u64 d, [row+8];");
        assert_eq!(evaluate(&body, &[[7]]), [7], "{load}, {store}");
    }
}

#[test]
fn an_address_tells_its_space() {
    let spaces = ["global", "shared", "local", "param"];
    for (number, (space, name)) in spaces.iter().zip(["x", "in_shared", "in_local", "rows"]).enumerate() {
        let tests = spaces
            .iter()
            .enumerate()
            .map(|(bit, it)| format!("isspacep.{it} p, a; @p or.b32 d, d, {};", 1 << bit));
        let body = format!(
            ".shared .b32 in_shared; .local .b32 in_local; cvta.{space}.u64 a, {name}; {}",
            String::from_iter(tests)
        );
        // The window of the parameters lies inside the global one.
        Kernel::new(&body).gives(|_| 1 << number | u32::from(*space == "param"));
    }
}

#[test]
fn parameters_are_read_by_name_or_through_their_address() {
    let body = "mov.u64 a, scratch; ld.param.u64 b, [a]; cvta.param.u64 a, rows; ld.u64 c, [a+8];
        setp.eq.u64 p, b, x; setp.eq.and.u64 p, c, x, p; selp.u32 d, 1, 0, p;";
    Kernel::new(body).gives(|_| 1);
}

#[test]
fn each_block_has_its_own_static_and_dynamic_shared_memory() {
    let declarations =
        ".shared .b32 fixed; .extern .shared .align 16 .b8 dynamic[]; .extern .shared .b32 alias[];";
    let body = "st.shared.u32 [fixed], %ctaid.x; add.u32 a, %ctaid.x, 10; st.shared.u32 [dynamic+60], a;
        red.add.u32 [x], 1; WAIT: ld.volatile.u32 a, [x]; setp.lt.u32 p, a, 96; @p bra WAIT;
        ld.shared.u32 a, [fixed]; ld.shared.u32 b, [alias+60]; mov.b32 d, {a, b, %dynamic_smem_size, 0};";
    let mut kernel = Kernel::with(declarations, body).blocks(3);
    kernel.shape.dynamic_shared = 64;
    kernel.gives(|t| 0x40_0A00 + t / 32 * 0x101);
}

#[test]
fn a_buffer_can_be_larger_than_what_is_mapped_at_once() {
    const STRIDE: usize = 1 << 14;

    let mut kernel =
        Kernel::new("mad.wide.u32 a, t, 131072, x; ld.u64 d, [a]; st.u64 [a+-8], d;").threads(40);
    let buffer = kernel.gpu.buffer(&Vec::from_iter(0..41 * STRIDE as u64));
    kernel.scratch = buffer + 8 * STRIDE as u64;
    kernel.gives(|t| (t + 1) * STRIDE as u32);
    let words = kernel.gpu.read::<u64>(buffer, 41 * STRIDE);
    assert!((1..=40).all(|t| words[t * STRIDE - 1] == words[t * STRIDE]));
}

#[test]
fn special_registers_say_where_a_thread_is() {
    type Expected = fn(u32) -> u32;

    let cases: [(_, Expected); 13] = [
        ("{%tid.x, %tid.y, %tid.z, 0}", |t| t % 5 + (t / 5 % 4) * 0x100 + t / 20 * 0x1_0000),
        ("{%ntid.x, %ntid.y, %ntid.z, WARP_SZ}", |_| 0x2003_0405),
        ("%laneid", |t| t % 32),
        ("%warpid", |t| t / 32),
        ("%lanemask_eq", |t| 1 << (t % 32)),
        ("%lanemask_lt", |t| !(u32::MAX << (t % 32))),
        ("%lanemask_le", |t| u32::MAX >> (31 - t % 32)),
        ("%lanemask_gt", |t| !(u32::MAX >> (31 - t % 32))),
        ("%lanemask_ge", |t| u32::MAX << (t % 32)),
        ("%nwarpid", |_| 64),
        ("0; setp.lt.u32 p, %smid, %nsmid; selp.u32 d, 1, 0, p", |_| 1),
        ("0; mov.b64 a, {%globaltimer_lo, %globaltimer_hi}; setp.ne.u64 p, a, 0; selp.u32 d, 1, 0, p", |_| 1),
        ("%clock; mov.u64 a, %clock64; TICK: setp.eq.u64 p, a, %clock64; @p bra TICK; mov.u32 d, 1", |_| 1),
    ];
    for (source, expected) in cases {
        let mut kernel = Kernel::new(&format!("mov.b32 d, {source};"));
        kernel.shape.block = [5, 4, 3];
        assert_eq!(kernel.results(), Vec::from_iter((0..60).map(expected)), "{source}");
    }

    let body = "mad.lo.u32 a, %ctaid.z, %nctaid.y, %ctaid.y; mad.lo.u32 a, a, %nctaid.x, %ctaid.x;
        mad.wide.u32 a, a, 4, x; red.add.u32 [a], %nctaid.z;";
    let mut kernel = Kernel::new(body).threads(1);
    kernel.shape.grid = [2, 3, 4];
    kernel.results();
    assert_eq!(kernel.words(25), [&[4; 24][..], &[0]].concat());
}
