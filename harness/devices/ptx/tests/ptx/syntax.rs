//! Literals, scopes, initial values, and what compilers write around the code.

use rankle_ptx::{Launch, Library};

use crate::gpu::Gpu;
use crate::kernel::{Kernel, module};
use crate::table::{check, d, s};

#[test]
fn literals_take_the_type_of_their_instruction() {
    check(&[
        ("mov.u32 d, 0x1fU;", &[], 31),
        ("mov.u32 d, 017;", &[], 15),
        ("mov.u32 d, 0b101;", &[], 5),
        ("mov.s64 d, -9223372036854775808;", &[], 1 << 63),
        ("mov.u64 d, 18446744073709551615;", &[], -1),
        ("mov.f32 d, 0F7FC00001;", &[], 0x7FC0_0001),
        ("mov.b32 d, -0f3F800000;", &[], s(-1.0)),
        ("mov.f32 d, 0d3FB999999999999A;", &[], s(0.1)),
        ("mov.f32 d, -1.5e-3;", &[], s(-1.5e-3)),
        ("mov.f64 d, 1e+2;", &[], d(100.0)),
        ("mov.f64 d, 0.1;", &[], d(0.1)),
    ]);
}

#[test]
fn an_inner_scope_hides_registers_and_labels() {
    let body = ".reg .b32 %r<2>; mov.u32 %r1, 1;
        { .reg .b32 %r<2>; mov.u32 %r1, 20; bra SKIP; trap; SKIP: add.u32 d, d, %r1; }
        {.reg.b32 %r1;mov.u32 %r1,300;bra SKIP;trap;SKIP:add.u32 d,d,%r1;{bra OUT;}}
        trap; OUT: add.u32 d, d, %r1;";
    Kernel::new(body).gives(|_| 321);
}

#[test]
fn comments_and_debug_information_are_passed_over() {
    let declarations = r#"
        .file 1 "/src/{odd};name.cu", 1700000000, 512
        .pragma "nounroll";
        /* .entry test() { trap; } */
        .visible .entry hinted(.param .u64 .ptr .global .align 16 data) .maxntid 256, 1, 1 .minnctapersm 2 { ret; }
        .func stop() .noreturn { trap; }
        .section .debug_str { $L__info_string0: .b8 95, 0 }"#;
    let body = r#"
        .loc 1 7 3, function_name $L__info_string0, inlined_at 1 9 1
        mov.u32 d, /* } */ 5; // trap; }
        $L__BB0_1: .pragma "nounroll";
        add.u32 d,
            d, 1;"#;
    let text = module(declarations, body);
    for text in [text.clone(), text.replace('\n', "\r\n"), format!("\u{FEFF}{text}")] {
        Kernel::on(&Gpu::new(), Library::from_text(text).unwrap()).gives(|_| 6);
    }
}

#[test]
fn variables_have_their_initial_values() {
    let declarations = "
        .global .u32 zeroed[2];
        .const .align 4 .s16 shorts[2][2] = {{-1, 2}, {3, 4}};
        .visible .global .f32 partly[2] = {1.5};
        .global .u64 pointer = generic(shorts)+4;
        .global .align 8 .u8 packed[8] = {0xFF(shorts), 0xFF00(shorts), 0xFF0000(shorts), 0xFF000000(shorts),
            0xFF00000000(shorts), 0xFF0000000000(shorts), 0xFF000000000000(generic(shorts)), 0};";
    let kernel = Kernel::with(
        declarations,
        "ld.global.u64 a, [pointer]; ld.s16 a, [a]; ld.const.s16 b, [shorts]; add.s32 d, a, b;",
    );
    kernel.gives(|_| 2);
    let variable = |name| kernel.program.variable(name).unwrap().unwrap();
    let contents = |name| kernel.gpu.read::<u32>(variable(name).0 as u64, variable(name).1 / 4);
    assert_eq!(contents("zeroed"), [0, 0]);
    assert_eq!(contents("shorts"), [0x0002_FFFF, 0x0004_0003]);
    assert_eq!(contents("partly"), [1.5_f32.to_bits(), 0]);
    assert_eq!(kernel.gpu.read::<usize>(variable("packed").0 as u64, 1), [variable("shorts").0]);
    assert_eq!(kernel.program.variable("test").unwrap(), None);
}

#[test]
fn a_kernels_parameters_are_aligned() {
    let declarations = "
        .entry mixed(.param .u8 a, .param .u32 b, .param .align 16 .b8 c[20], .param .f64 d, .param .u16 e) {}
        .func plain() {}";
    let kernel = Kernel::with(declarations, "");
    let launch = |name| Launch::new(kernel.program.clone(), name, kernel.shape);
    assert_eq!(launch("mixed").unwrap().parameter_places(), [0..1, 4..8, 16..36, 40..48, 48..50]);
    assert!(launch("plain").is_err() && launch("missing").is_err());
}
