//! Checking instructions against tables of their sources and results.

use rankle_ptx::Library;

use crate::gpu::Gpu;
use crate::kernel::{Kernel, Running, module};

/// A form such as `mul.hi.s32`, its sources and its result. In place of the form there can be whole statements, which
/// read `a`, `b`, `c` and `e`, and of which the last sets `d`.
pub type Case<'a> = (&'a str, &'a [i128], i128);

/// The NaN that results of single precision have.
pub const NAN: i128 = 0x7FFF_FFFF;

const GARBAGE: u64 = 0xA5C3_96E1_5A3C_691F;

/// The bits of a number in single precision.
pub fn s(value: f32) -> i128 {
    value.to_bits().into()
}

/// The bits of a number in double precision.
pub fn d(value: f64) -> i128 {
    value.to_bits().into()
}

/// Runs each case on a whole warp, and on part of a second one, whose last lane branches around it. In odd lanes, the
/// registers have garbage above the width of their values.
#[track_caller]
pub fn check(cases: &[Case]) {
    const IDLE: usize = 34;

    let (gpu, mut wrong) = (Gpu::new(), Vec::new());
    for &(form, sources, expected) in cases {
        let mut rows = [[0, 0, 0, 0, GARBAGE]; IDLE + 1];
        for (lane, row) in rows.iter_mut().enumerate() {
            for (index, &source) in sources.iter().enumerate() {
                let mask = ones(source_bits(form, index));
                row[index] = source as u64 & mask | if lane % 2 == 1 { GARBAGE & !mask } else { 0 };
            }
        }
        let statements = statements(form, sources.len());
        let body = format!("setp.eq.u32 q, t, {IDLE}; @q bra IDLE; {statements} IDLE:");
        let kernel =
            Kernel::on(&gpu, Library::from_text(module("", &body)).unwrap()).threads(rows.len() as u32);
        let mask = ones(result_bits(&statements));
        let problem = match kernel.start_on(&rows).and_then(Running::finish) {
            Err(fault) => Some(fault.detail),
            Ok(results) if results[IDLE] != GARBAGE => Some("changed an inactive lane".to_owned()),
            Ok(results) => (0..IDLE)
                .find(|&lane| (results[lane] ^ expected as u64) & mask != 0)
                .map(|lane| format!("{:#x} in lane {lane}, not {expected:#x}", results[lane] & mask)),
        };
        wrong.extend(problem.map(|problem| format!("{form} of {sources:x?}: {problem}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn statements(form: &str, sources: usize) -> String {
    let sources = ["a", "b", "c", "e"][..sources].join(", ");
    if form.contains(';') {
        form.to_owned()
    } else if form.starts_with("setp") || form.starts_with("testp") {
        format!("{form} p, {sources}; selp.u32 d, 1, 0, p;")
    } else {
        format!("{form} d, {sources};")
    }
}

fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// The widths of the types in a form.
fn widths(form: &str) -> Vec<u32> {
    let width = |word: &str| match word {
        "e4m3x2" | "e5m2x2" => Some(16),
        _ if word.ends_with("16x2") => Some(32),
        _ => word.trim_start_matches(['b', 'u', 's', 'f']).parse().ok(),
    };
    form.split('.').filter_map(width).collect()
}

fn source_bits(form: &str, index: usize) -> u32 {
    match (form.split('.').next().unwrap(), index) {
        _ if form.contains(';') => 64,
        ("shl" | "shr" | "bfe", 1..) | ("bfi", 2..) => 32,
        ("slct", 0 | 1) => widths(form)[0],
        ("mad", 2) => result_bits(form),
        _ => *widths(form).last().unwrap(),
    }
}

fn result_bits(statements: &str) -> u32 {
    let last = statements.trim_end_matches([';', '}', ' ']).rsplit(';').next().unwrap();
    let form = last.split_whitespace().find(|word| word.contains('.')).unwrap();
    match form.split('.').next().unwrap() {
        "popc" | "clz" | "bfind" => 32,
        _ => widths(form)[0] << u32::from(form.contains(".wide")),
    }
}
