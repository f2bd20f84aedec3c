//! Code from LLVM's compiler must give on the interpreter what the same source gives on the CPU.
//!
//! That checks the meaning of instructions against what the compiler relies on, with no expected value of ours.

use std::fmt::Write;
use std::sync::Arc;

use rankle_gfx90a::Dispatch;

use crate::gpu::{Gpu, finish, load};
use crate::llvm;

const WORK_ITEMS: usize = 256;

/// Lines of LLVM's language that compute `%r` from `%a`, `%b` and `%c`. `T` is the type of all four, `M` its spelling
/// in the names of intrinsics, and `N` one less than the bits of an element. `1T` and `NT` have 1 and N in each element.
const ON_INTEGERS: &[&str] = &[
    "%r = add T %a, %b",
    "%r = sub T %a, %b",
    "%r = mul T %a, %b",
    "%x = mul T %a, %b; %r = add T %x, %c",
    "%x = add T %a, %b; %r = add T %x, %c",
    "%x = xor T %a, %b; %r = add T %x, %c",
    "%x = and T %a, %b; %r = or T %x, %c",
    "%x = and T %a, %b; %y = or T %a, %c; %z = xor T %y, %a; %r = or T %x, %z",
    "%n = and T %b, NT; %r = shl T %a, %n",
    "%n = and T %b, NT; %r = lshr T %a, %n",
    "%n = and T %b, NT; %r = ashr T %a, %n",
    "%n = and T %b, NT; %x = shl T %a, %n; %r = add T %x, %c",
    "%n = and T %b, NT; %x = shl T %a, %n; %r = or T %x, %c",
    "%n = and T %b, NT; %x = lshr T %a, %n; %r = and T %x, NT",
    "%d = or T %b, 1T; %r = udiv T %a, %d",
    "%d = or T %b, 1T; %r = urem T %a, %d",
    "%d = or T %b, 1T; %n = ashr T %a, 1T; %r = sdiv T %n, %d",
    "%d = or T %b, 1T; %n = ashr T %a, 1T; %r = srem T %n, %d",
    "%r = call T @llvm.smin.M(T %a, T %b)",
    "%r = call T @llvm.umax.M(T %a, T %b)",
    "%x = call T @llvm.smax.M(T %a, T %b); %r = call T @llvm.smax.M(T %x, T %c)",
    "%x = call T @llvm.umin.M(T %a, T %b); %r = call T @llvm.umin.M(T %x, T %c)",
    "%r = call T @llvm.uadd.sat.M(T %a, T %b)",
    "%r = call T @llvm.usub.sat.M(T %a, T %b)",
    "%r = call T @llvm.sadd.sat.M(T %a, T %b)",
    "%r = call T @llvm.ssub.sat.M(T %a, T %b)",
    "%r = call T @llvm.fshl.M(T %a, T %b, T %c)",
    "%r = call T @llvm.fshr.M(T %a, T %b, T %c)",
    "%r = call T @llvm.ctpop.M(T %a)",
    "%r = call T @llvm.bitreverse.M(T %a)",
    "%r = call T @llvm.ctlz.M(T %a, i1 0)",
    "%r = call T @llvm.cttz.M(T %a, i1 0)",
    "%r = call T @llvm.abs.M(T %a, i1 0)",
];

const ON_FLOATS: &[&str] = &[
    "%r = fadd T %a, %b",
    "%r = fsub T %a, %b",
    "%r = fmul T %a, %b",
    "%r = fdiv T %a, %b",
    "%x = fneg T %a; %y = call T @llvm.fabs.M(T %b); %r = fmul T %x, %y",
    "%r = call T @llvm.floor.M(T %a)",
    "%r = call T @llvm.ceil.M(T %a)",
    "%r = call T @llvm.trunc.M(T %a)",
    "%r = call T @llvm.rint.M(T %a)",
    "%r = call T @llvm.copysign.M(T %a, T %b)",
    // Adding zero hides which of two zeros was chosen, since the language leaves that open.
    "%x = call T @llvm.minnum.M(T %a, T %b); %r = fadd T %x, zeroinitializer",
    "%x = call T @llvm.maxnum.M(T %a, T %b); %r = fadd T %x, zeroinitializer",
];

/// Each has its type first.
const OTHERS: &[(&str, &str)] = &[
    ("float", "%r = call T @llvm.fma.M(T %a, T %b, T %c)"),
    ("double", "%r = call T @llvm.fma.M(T %a, T %b, T %c)"),
    ("<2 x float>", "%r = call T @llvm.fma.M(T %a, T %b, T %c)"),
    ("<4 x half>", "%r = shufflevector T %a, T %b, <4 x i32> <i32 3, i32 4, i32 5, i32 0>"),
    (
        "<8 x i8>",
        "%r = shufflevector T %a, T %b, <8 x i32> <i32 3, i32 9, i32 0, i32 15, i32 8, i32 7, i32 2, i32 2>",
    ),
    (
        "i64",
        "%x = sext T %a to i128; %y = sext T %b to i128; %s = add i128 %x, %y; %h = lshr i128 %s, 40; %r = trunc i128 %h to T",
    ),
    (
        "i64",
        "%x = sext T %a to i128; %y = sext T %b to i128; %s = sub i128 %x, %y; %h = lshr i128 %s, 40; %r = trunc i128 %h to T",
    ),
    ("i64", "%r = call T @llvm.bswap.M(T %a)"),
    (
        "i64",
        "%x = zext T %a to i128; %y = zext T %b to i128; %p = mul i128 %x, %y; %h = lshr i128 %p, 64; %r = trunc i128 %h to T",
    ),
    (
        "i32",
        "%x = sext T %a to i64; %y = sext T %b to i64; %p = mul i64 %x, %y; %h = lshr i64 %p, 32; %r = trunc i64 %h to T",
    ),
    ("i32", "%x = ashr T %a, 8; %y = ashr T %b, 9; %p = mul T %x, %y; %r = add T %p, %c"),
    ("i32", "%x = lshr T %a, 8; %y = lshr T %b, 9; %p = mul T %x, %y; %r = add T %p, %c"),
    ("i32", "%x = shl T %a, 5; %r = ashr T %x, 21"),
    ("i32", "%x = call T @llvm.smax.M(T %a, T -99); %r = call T @llvm.smin.M(T %x, T 1000)"),
    (
        "i64",
        "%x = sitofp T %a to float; %y = uitofp T %b to double; %z = fpext float %x to double; %s = fadd double %y, %z; %r = bitcast double %s to T",
    ),
    ("i32", "%x = sitofp T %a to float; %h = fmul float %x, 0.375; %r = fptosi float %h to T"),
    ("i64", "%x = uitofp T %a to double; %h = fmul double %x, 0.375; %r = fptoui double %h to T"),
    ("i16", "%x = sitofp T %a to half; %h = fmul half %x, 0.375; %r = fptosi half %h to T"),
    ("double", "%x = fptrunc T %a to float; %y = fptrunc float %x to half; %r = fpext half %y to T"),
    (
        "half",
        "%x = fpext T %a to float; %y = fpext T %b to float; %z = fpext T %c to float; %s = call float @llvm.fma.f32(float %x, float %y, float %z); %r = fptrunc float %s to T",
    ),
    (
        "i32",
        "%v = insertelement <16 x T> zeroinitializer, T %a, i32 3; %n = and T %b, 15; %m = and T %c, 15; %w = insertelement <16 x T> %v, T %c, T %n; %r = extractelement <16 x T> %w, T %m",
    ),
];

/// A type's name, its spelling in intrinsics, its number of elements and their bits.
type Type = (&'static str, &'static str, usize, usize);

const INTEGERS: [Type; 6] = [
    ("i8", "i8", 1, 8),
    ("i16", "i16", 1, 16),
    ("i32", "i32", 1, 32),
    ("i64", "i64", 1, 64),
    ("<4 x i16>", "v4i16", 4, 16),
    ("<8 x i8>", "v8i8", 8, 8),
];
const FLOATS: [Type; 5] = [
    ("half", "f16", 1, 16),
    ("float", "f32", 1, 32),
    ("double", "f64", 1, 64),
    ("<4 x half>", "v4f16", 4, 16),
    ("<2 x float>", "v2f32", 2, 32),
];

fn rows() -> Vec<(Type, String)> {
    let selections = |compare: &str, relations: &str| {
        Vec::from_iter(
            relations
                .split(' ')
                .map(|it| format!("%p = {compare} {it} T %a, %b; %r = select i1 %p, T %b, T %c")),
        )
    };
    let mut rows = Vec::new();
    for (types, common, of_scalars) in [
        (&INTEGERS[..], ON_INTEGERS, selections("icmp", "eq ne ult ule ugt uge slt sle sgt sge")),
        (&FLOATS, ON_FLOATS, selections("fcmp", "oeq one olt ole ogt oge ord ueq une ult ule ugt uge uno")),
    ] {
        for &kind in types {
            rows.extend(common.iter().map(|&row| (kind, row.to_owned())));
            rows.extend(of_scalars.iter().filter(|_| kind.2 == 1).map(|row| (kind, row.clone())));
        }
    }
    let named = |name| *INTEGERS.iter().chain(&FLOATS).find(|kind| kind.0 == name).unwrap();
    rows.extend(OTHERS.iter().map(|&(name, row)| (named(name), row.to_owned())));
    rows
}

/// The body of a function that reads three inputs at `%in`, and writes each row's result from `%out` on. It is followed
/// by the declarations of its intrinsics.
fn body(rows: &[(Type, String)]) -> (String, String) {
    let (mut body, mut declarations) = (String::new(), std::collections::BTreeSet::new());
    let global = "i64 addrspace(1)*";
    for (index, name) in ["a", "b", "c"].iter().enumerate() {
        writeln!(body, "%at.{name} = getelementptr i64, {global} %in, i64 {index}").unwrap();
        writeln!(body, "%in.{name} = load i64, {global} %at.{name}").unwrap();
    }
    for (number, &(kind @ (name, spelling, elements, bits), ref row)) in rows.iter().enumerate() {
        let splat = |value: usize| match elements {
            1 => value.to_string(),
            _ => format!("<{}>", vec![format!("i{bits} {value}"); elements].join(", ")),
        };
        let width = elements * bits;
        let (narrow, widen) = if width == 64 { ("bitcast", "bitcast") } else { ("trunc", "zext") };
        let inputs = ["a", "b", "c"].map(|it| {
            format!("%{it}0 = {narrow} i64 $in.{it} to i{width}; %{it} = bitcast i{width} %{it}0 to T")
        });
        // All NaNs become one value, since the bits of a computed one are open.
        let result = match FLOATS.contains(&kind) {
            true => "%nan = fcmp uno T %r, %r; %r1 = select NANS %nan, T zeroinitializer, T %r",
            false => "%r1 = bitcast T %r to T",
        };
        let text = format!(
            "{}; {row}; {result}; %r2 = bitcast T %r1 to i{width}; %r3 = {widen} i{width} %r2 to i64;
             %at = getelementptr i64, {global} $out, i64 {number}; store i64 %r3, {global} %at;",
            inputs.join(";")
        );
        let flags = if elements == 1 { "i1".into() } else { format!("<{elements} x i1>") };
        let text = text.replace("NANS", &flags).replace("NT", &splat(bits - 1)).replace("1T", &splat(1));
        let text = text.replace('T', name).replace(".M(", &format!(".{spelling}("));
        for call in text.split(';').filter_map(|line| line.split_once("call ")) {
            let (function, arguments) = call.1.trim_end_matches(')').split_once('(').unwrap();
            let types =
                Vec::from_iter(arguments.split(", ").map(|argument| argument.rsplit_once(' ').unwrap().0));
            declarations.insert(format!("declare {function}({})\n", types.join(", ")));
        }
        body += &text.replace('%', &format!("%row{number}.")).replace('$', "%").replace(';', "\n");
    }
    (body, String::from_iter(declarations))
}

/// Random bits, with many halves and words that are near the limits of integers, or special as floats.
fn inputs() -> Vec<u64> {
    let edges =
        [0, 1, 2, 0x7f, 0x80, 0x3c00, 0x3f80, 0x3ff0, 0x7c00, 0x7fc0, 0x7fff, 0x8000, 0xc000, 0xfffe, 0xffff];
    let mut random = fastrand::Rng::with_seed(1);
    let mut values = Vec::from_iter((0..3 * WORK_ITEMS).map(|_| {
        let share = random.u8(0..3);
        let mut half =
            || if random.u8(0..2) < share { random.choice(edges).unwrap() } else { random.u64(0..1 << 16) };
        let value = (0..4).fold(0, |value, _| value << 16 | half());
        // CPUs differ in what they do with signalling NaNs, so each NaN of any format is made quiet.
        let nans =
            [(0, 16, 10), (16, 16, 10), (32, 16, 10), (48, 16, 10), (0, 32, 23), (32, 32, 23), (0, 64, 52)];
        nans.iter().fold(value, |value, (lowest, bits, fraction)| {
            let exponent: u64 = (1 << (bits - 1)) - (1 << fraction);
            let is_nan =
                value >> lowest & exponent == exponent && value >> lowest & ((1 << fraction) - 1) != 0;
            value | u64::from(is_nan) << (lowest + fraction - 1)
        })
    }));
    (0..values.len()).step_by(21).for_each(|first| values[first + 1] = values[first]);
    values
}

fn on_cpu(rows: &[(Type, String)], inputs: &[u64]) -> Vec<u64> {
    let ((body, declarations), count) = (body(rows), rows.len());
    let (array, values) =
        (format!("[{} x i64]", inputs.len()), Vec::from_iter(inputs.iter().map(|it| format!("i64 {it}"))));
    let program = format!(
        "@inputs = addrspace(1) constant {array} [{}]
         @outputs = addrspace(1) global [{count} x i64] zeroinitializer
         declare i64 @write(i32, i64 addrspace(1)*, i64)
         define i32 @main() {{
         start:
           br label %next
         next:
           %first = phi i64 [0, %start], [%following, %next]
           %in = getelementptr {array}, {array} addrspace(1)* @inputs, i64 0, i64 %first
           %out = getelementptr [{count} x i64], [{count} x i64] addrspace(1)* @outputs, i64 0, i64 0
           {body}
           %written = call i64 @write(i32 1, i64 addrspace(1)* %out, i64 {})
           %following = add i64 %first, 3
           %more = icmp ult i64 %following, {}
           br i1 %more, label %next, label %end
         end:
           ret i32 0
         }}
         {declarations}",
        values.join(", "),
        8 * count,
        inputs.len()
    );
    let output = llvm::run("lli", &["-O0"], program.as_bytes());
    Vec::from_iter(output.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)))
}

/// With one input for each workgroup, the compiler sees that values are uniform, and uses the scalar unit.
fn on_gpu(rows: &[(Type, String)], inputs: &[u64], is_uniform: bool) -> Vec<u64> {
    let ((body, declarations), count) = (body(rows), rows.len());
    let (id, workgroup) = if is_uniform { ("workgroup", 1) } else { ("workitem", WORK_ITEMS as u16) };
    let program = format!(
        "declare i32 @llvm.amdgcn.{id}.id.x()
         define amdgpu_kernel void @rows(i64 addrspace(1)* noalias %inputs, i64 addrspace(1)* noalias %outputs) {{
           %id = call i32 @llvm.amdgcn.{id}.id.x()
           %first.in = mul i32 %id, 3
           %first.out = mul i32 %id, {count}
           %in = getelementptr i64, i64 addrspace(1)* %inputs, i32 %first.in
           %out = getelementptr i64, i64 addrspace(1)* %outputs, i32 %first.out
           {body}
           ret void
         }}
         {declarations}"
    );
    let object =
        llvm::run("llc", &["-mtriple", llvm::TARGET, "-mcpu=gfx90a", "-filetype=obj"], program.as_bytes());
    let gpu = Arc::new(Gpu::default());
    let kernel_object = load(&gpu, llvm::section(&object, ".rodata"), &object);
    let bytes = |values: &[u64]| Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    let (inputs, outputs) = (gpu.buffer(&bytes(inputs)), gpu.buffer(&vec![0; 8 * count * WORK_ITEMS]));
    let (grid, arguments) = ([WORK_ITEMS as u32, 1, 1], gpu.buffer(&bytes(&[inputs, outputs])));
    let dispatch =
        Dispatch { grid, workgroup: [workgroup, 1, 1], kernel_object, arguments, ..Dispatch::default() };
    dispatch.start(gpu.clone(), 0).and_then(finish).unwrap();
    let words = gpu.read(outputs, (2 * count * WORK_ITEMS) as u64);
    Vec::from_iter(words.chunks(2).map(|pair| u64::from(pair[0]) | u64::from(pair[1]) << 32))
}

#[test]
fn compiled_code_gives_what_the_cpu_gives() {
    let (inputs, mut wrong) = (inputs(), std::collections::BTreeMap::new());
    // The compiler takes much longer for one long function.
    for rows in rows().chunks(60) {
        let expected = on_cpu(rows, &inputs);
        assert_eq!(expected.len(), rows.len() * WORK_ITEMS);
        for is_uniform in [false, true] {
            for (index, (got, expected)) in
                on_gpu(rows, &inputs, is_uniform).iter().zip(&expected).enumerate()
            {
                let ((kind, row), sources) =
                    (&rows[index % rows.len()], &inputs[index / rows.len() * 3..][..3]);
                if got != expected {
                    let what = format!("{got:x}, not {expected:x}, from {sources:x?}");
                    wrong.insert(format!("{row}, on {}, uniform: {is_uniform}", kind.0), what);
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
