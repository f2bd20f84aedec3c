//! Calls, of the module's functions and of the driver's.

use std::process::Command;

use crate::kernel::Kernel;

#[test]
fn a_function_recurses_with_its_own_registers_and_variables() {
    let fibonacci = "
        .func (.param .b32 result) fibonacci(.param .b32 n) {
            .reg .b32 %n, %first, %second; .reg .pred %small; .local .b32 kept;
            ld.param.b32 %n, [n]; st.param.b32 [result], %n;
            setp.lt.u32 %small, %n, 2; @%small ret;
            sub.u32 %n, %n, 1;
            { .param .b32 in, out; st.param.b32 [in], %n; call (out), fibonacci, (in); ld.param.b32 %first, [out]; }
            st.local.b32 [kept], %first; sub.u32 %n, %n, 1;
            { .param .b32 in, out; st.param.b32 [in], %n; call (out), fibonacci, (in); ld.param.b32 %second, [out]; }
            ld.local.b32 %first, [kept]; add.u32 %n, %first, %second; st.param.b32 [result], %n;
        }";
    let body =
        ".param .b32 in, out; st.param.b32 [in], t; call.uni (out), fibonacci, (in); ld.param.b32 d, [out];";
    assert_eq!(Kernel::with(fibonacci, body).threads(10).results(), [0, 1, 1, 2, 3, 5, 8, 13, 21, 34]);
}

#[test]
fn structures_are_passed_by_value_and_variables_by_address() {
    let function = "
        .func (.param .align 8 .b8 result[40]) copy(.param .b8 small, .param .align 8 .b8 large[40], .param .b64 to) {
            .reg .b64 %r<3>;
            ld.param.u8 %r0, [small]; ld.param.u64 %r1, [large+32]; ld.param.u64 %r2, [to];
            st.u64 [%r2], %r0; st.param.u64 [result+32], %r1; st.param.u64 [large+32], 0;
        }";
    let body = ".local .b64 mine; .param .align 8 .b8 large[40], small, back[40]; .param .b64 to;
        st.param.b8 [small], 7; mul.lo.u64 a, t, 100; st.param.b64 [large+32], a;
        cvta.local.u64 a, mine; st.param.b64 [to], a;
        call (back), copy, (small, large, to);
        ld.param.u64 a, [back+32]; ld.local.u64 b, [mine]; add.u64 d, a, b;";
    Kernel::with(function, body).gives(|t| 100 * t + 7);
}

#[test]
fn arguments_and_results_can_be_registers() {
    let functions = "
        .func (.reg .u32 quotient, .reg .u32 rest) divide(.reg .u32 a, .reg .u32 b) {
            .reg .pred p; mov.u32 quotient, 0; mov.u32 rest, a;
            setp.lt.u32 p, a, b; @p ret;
            div.u32 quotient, a, b; rem.u32 rest, a, b;
        }
        .func (.param .b32 result) twice(.param .b32 a) {
            .reg .b32 r; ld.param.b32 r, [a]; add.u32 r, r, r; st.param.b32 [result], r; ret;
        }";
    let body = "call (a, b), divide, (t, 5); setp.lt.u32 p, t, 20; @p call (b), twice, (b); mad.lo.u32 d, a, 100, b;";
    Kernel::with(functions, body).gives(|t| t / 5 * 100 + t % 5 * if t < 20 { 2 } else { 1 });
}

#[test]
fn lanes_call_different_functions_through_a_table() {
    let functions = "
        .func (.param .b32 result) two();
        .func (.param .b32 result) one() { st.param.b32 [result], 1; }
        .global .align 8 .u64 table[2] = {one, two};
        .func (.param .b32 result) two() { st.param.b32 [result], 2; }";
    let body = "and.b32 a, t, 1; mov.u64 b, table; mad.wide.u32 b, a, 8, b; ld.global.u64 b, [b];
        .param .b32 out;
        prototype: .callprototype (.param .b32 _) _ ();
        call (out), b, (), prototype; ld.param.b32 d, [out];";
    Kernel::with(functions, body).gives(|t| 1 + t % 2);
}

/// Declares a variable that holds `contents` as a C string.
pub fn text(name: &str, contents: &str) -> String {
    let bytes = Vec::from_iter(contents.bytes().map(|byte| byte.to_string())).join(", ");
    format!(".global .b8 {name}[{}] = {{{bytes}}};\n", contents.len() + 1)
}

/// A thread that prints `format`, with the values that `statements` have put at `x`.
pub fn printing(format: &str, statements: &str) -> Kernel {
    let prototype = ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);";
    let body = format!(
        "{statements} .param .b64 first, second; .param .b32 count;
        cvta.global.u64 a, format; st.param.b64 [first], a; st.param.b64 [second], x;
        call (count), vprintf, (first, second); ld.param.b32 d, [count];"
    );
    Kernel::with(&[prototype, &text("format", format), &text("word", "ring")].concat(), &body).threads(1)
}

/// The output goes to the C library's standard output, so a child process prints it.
#[test]
fn printf_prints_and_counts_its_arguments() {
    const IN_CHILD: &str = "RANKLE_TEST_PRINTS";

    if std::env::var_os(IN_CHILD).is_some() {
        let values =
            "st.u32 [x], -7; st.f64 [x+8], 2.5; st.u32 [x+16], 65; mov.u64 a, word; st.u64 [x+24], a;
            st.u64 [x+32], 0x10000000000; st.u32 [x+40], 4; st.u32 [x+44], 255;";
        return printing("<%d %6.2f %c %s %lld %*x 100%%>\n", values).gives(|_| 7);
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.arg("printf_prints").env(IN_CHILD, "1").output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{printed}");
    assert!(printed.contains("<-7   2.50 A ring 1099511627776   ff 100%>\n"), "{printed}");
}
