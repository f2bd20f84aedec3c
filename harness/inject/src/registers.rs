//! Receiving a call and passing it on, without knowing the types of its arguments or its result.
//!
//! Rust cannot name the registers that carry floating-point numbers, small structs or the count of a variadic call's
//! vectors, so this is assembly. It has unwinding tables, because exceptions and cancellations pass through it.

use std::arch::naked_asm;
use std::mem::offset_of;

use crate::Words;

/// A call as [`receive`] stores it on the stack.
#[repr(C)]
pub struct Frame {
    pub words: Words,
    pub others: OtherRegisters,
}

/// The arguments and results that we pass on without looking at them.
#[repr(C)]
pub struct OtherRegisters {
    /// `rax`, which counts a variadic call's vectors; or `x8`, which points to the room for a large result.
    special: usize,
    /// The second half of a result of two words.
    second_result: usize,
    vectors: [u128; 8],
    vector_results: [u128; 4],
}

const _: () = assert!(offset_of!(Frame, others) == 176 && size_of::<Frame>() == 384);

impl OtherRegisters {
    /// A call that is not made then returns zero, whatever its type.
    #[inline]
    pub fn clear_results(&mut self) {
        (self.second_result, self.vector_results) = (0, [0; 4]);
    }
}

/// What a [stub](crate::stubs) jumps to, with its number in `r11` or `x9`.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn receive() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "push rbp", ".cfi_def_cfa_offset 16", ".cfi_offset rbp, -16", "mov rbp, rsp", ".cfi_def_cfa_register rbp",
        "sub rsp, {size}",
        "mov [rsp], rdi", "mov [rsp + 8], rsi", "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx", "mov [rsp + 32], r8", "mov [rsp + 40], r9",
        "mov [rsp + {special}], rax",
        ".irp i, 0,1,2,3,4,5,6,7",
        r"movups xmm8, [rbp + 16 + 16 * \i]", r"movups [rsp + 48 + 16 * \i], xmm8",
        r"movups [rsp + {vectors} + 16 * \i], xmm\i",
        ".endr",
        "mov rdi, rsp", "mov esi, r11d", "call {enter}",
        "mov rdx, [rsp + {second}]", "movups xmm0, [rsp + {results}]", "movups xmm1, [rsp + {results} + 16]",
        "leave", ".cfi_def_cfa rsp, 8", "ret",
        ".cfi_endproc",
        enter = sym crate::stubs::enter, size = const size_of::<Frame>(),
        special = const offset_of!(Frame, others.special), second = const offset_of!(Frame, others.second_result),
        vectors = const offset_of!(Frame, others.vectors), results = const offset_of!(Frame, others.vector_results),
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, -16]!", "mov x29, sp", ".cfi_def_cfa x29, 16", ".cfi_offset x29, -16", ".cfi_offset x30, -8",
        "sub sp, sp, {size}",
        "stp x0, x1, [sp]", "stp x2, x3, [sp, 16]", "stp x4, x5, [sp, 32]", "stp x6, x7, [sp, 48]",
        "str x8, [sp, {special}]",
        ".irp i, 0,1,2,3,4,5,6", r"ldr q16, [x29, 16 + 16 * \i]", r"str q16, [sp, 64 + 16 * \i]", ".endr",
        ".irp i, 0,1,2,3,4,5,6,7", r"str q\i, [sp, {vectors} + 16 * \i]", ".endr",
        "mov x0, sp", "mov x1, x9", "bl {enter}",
        "ldr x1, [sp, {second}]",
        ".irp i, 0,1,2,3", r"ldr q\i, [sp, {results} + 16 * \i]", ".endr",
        "mov sp, x29", "ldp x29, x30, [sp], 16", ".cfi_def_cfa sp, 0", ".cfi_restore x29", ".cfi_restore x30", "ret",
        ".cfi_endproc",
        enter = sym crate::stubs::enter, size = const size_of::<Frame>(),
        special = const offset_of!(Frame, others.special), second = const offset_of!(Frame, others.second_result),
        vectors = const offset_of!(Frame, others.vectors), results = const offset_of!(Frame, others.vector_results),
    );
}

/// Calls `target` with these arguments. It returns the first word of the result, and stores the rest in `others`.
///
/// # Safety
/// They are the arguments of the function at `target`, followed by anything.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn forward(words: &Words, others: *mut OtherRegisters, target: usize) -> usize {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".cfi_startproc",
        "push rbp", ".cfi_def_cfa_offset 16", ".cfi_offset rbp, -16", "mov rbp, rsp", ".cfi_def_cfa_register rbp",
        "push rsi", "sub rsp, 136",
        "mov r10, rdi", "mov r11, rdx", "mov rax, [rsi + {special}]",
        ".irp i, 0,1,2,3,4,5,6,7",
        r"movups xmm8, [r10 + 48 + 16 * \i]", r"movups [rsp + 16 * \i], xmm8",
        r"movups xmm\i, [rsi + {vectors} + 16 * \i]",
        ".endr",
        "mov rdi, [r10]", "mov rsi, [r10 + 8]", "mov rdx, [r10 + 16]",
        "mov rcx, [r10 + 24]", "mov r8, [r10 + 32]", "mov r9, [r10 + 40]",
        "call r11",
        "mov rcx, [rbp - 8]",
        "mov [rcx + {second}], rdx", "movups [rcx + {results}], xmm0", "movups [rcx + {results} + 16], xmm1",
        "leave", ".cfi_def_cfa rsp, 8", "ret",
        ".cfi_endproc",
        special = const offset_of!(OtherRegisters, special), second = const offset_of!(OtherRegisters, second_result),
        vectors = const offset_of!(OtherRegisters, vectors), results = const offset_of!(OtherRegisters, vector_results),
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, -16]!", "mov x29, sp", ".cfi_def_cfa x29, 16", ".cfi_offset x29, -16", ".cfi_offset x30, -8",
        "sub sp, sp, 128", "str x1, [x29, -8]",
        "mov x9, x0", "mov x16, x2", "ldr x8, [x1, {special}]",
        ".irp i, 0,1,2,3,4,5,6", r"ldr q16, [x9, 64 + 16 * \i]", r"str q16, [sp, 16 * \i]", ".endr",
        ".irp i, 0,1,2,3,4,5,6,7", r"ldr q\i, [x1, {vectors} + 16 * \i]", ".endr",
        "ldp x0, x1, [x9]", "ldp x2, x3, [x9, 16]", "ldp x4, x5, [x9, 32]", "ldp x6, x7, [x9, 48]",
        "blr x16",
        "ldr x9, [x29, -8]", "str x1, [x9, {second}]",
        ".irp i, 0,1,2,3", r"str q\i, [x9, {results} + 16 * \i]", ".endr",
        "mov sp, x29", "ldp x29, x30, [sp], 16", ".cfi_def_cfa sp, 0", ".cfi_restore x29", ".cfi_restore x30", "ret",
        ".cfi_endproc",
        special = const offset_of!(OtherRegisters, special), second = const offset_of!(OtherRegisters, second_result),
        vectors = const offset_of!(OtherRegisters, vectors), results = const offset_of!(OtherRegisters, vector_results),
    );
}
