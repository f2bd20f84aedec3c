//! Entry points that are tied to a function at run time.
//!
//! Exporting every name of MPI would make a program believe that its own MPI has them all. So a function that has been
//! found in a library gets one of a fixed row of stubs. Each puts its number into the last register for floating-point
//! arguments, which no call uses, and jumps to code that they share.

use std::arch::naked_asm;
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use rankle_protocol::call::{Call, Returns};

use crate::callbacks::{self, Callback};
use crate::intercept::intercept;
use crate::thread::{self, Errno};
use crate::{Words, fortran, spawn, with_words};

const STUB_BYTES: usize = 32;
/// Enough for both names of every call of MPI, and all of OpenSHMEM.
const STUBS: usize = 4096;
/// The first ones are for calls that return a floating-point number.
const FLOAT_STUBS: usize = 128;

/// What a stub stands for.
#[derive(Clone, Copy)]
pub enum Role {
    /// A call of the stack.
    Call(Call),
    /// The Fortran binding of a poll.
    FortranPoll(Call),
    /// A function of the program, which the stack calls.
    Callback(Callback),
}

impl Role {
    /// It is never 0.
    fn to_number(self) -> u32 {
        match self {
            Self::Callback(Callback::Work) => 1,
            Self::Callback(Callback::ErrorHandler) => 2,
            Self::Call(call) => 2 * call.index() as u32 + 4,
            Self::FortranPoll(call) => 2 * call.index() as u32 + 5,
        }
    }

    fn of_number(number: u32) -> Self {
        match number {
            ..2 => Self::Callback(Callback::Work),
            2 => Self::Callback(Callback::ErrorHandler),
            _ if number.is_multiple_of(2) => Self::Call(Call::ALL[number as usize / 2 - 2]),
            _ => Self::FortranPoll(Call::ALL[number as usize / 2 - 2]),
        }
    }
}

/// For each stub, the function that it leads to and its role.
static BINDINGS: [(AtomicUsize, AtomicU32); STUBS] =
    [const { (AtomicUsize::new(0), AtomicU32::new(0)) }; STUBS];

/// What to hand out in place of `target`. That is `target` itself once the stubs have run out.
pub fn bind(role: Role, target: *mut c_void) -> *mut c_void {
    let is_float = matches!(role, Role::Call(call) if call.returns() == Returns::Float);
    let mut numbers = if is_float { 0..FLOAT_STUBS } else { FLOAT_STUBS..STUBS };
    let found = numbers.find(|number| {
        let (bound, bound_role) = &BINDINGS[*number];
        match bound.load(Relaxed) {
            0 if bound.compare_exchange(0, target as usize, Relaxed, Relaxed).is_ok() => {
                bound_role.store(role.to_number(), Release);
                true
            }
            other => other == target as usize && bound_role.load(Acquire) == role.to_number(),
        }
    });
    found.map_or(target, |number| (row as *mut c_void).wrapping_byte_add(number * STUB_BYTES))
}

#[unsafe(naked)]
unsafe extern "C" fn row() {
    #[cfg(target_arch = "x86_64")]
    naked_asm!(
        ".set .Lstub, 0", ".rept {count}",
        "2:", "endbr64", "mov r11d, offset .Lstub", "movq xmm7, r11",
        // A jump that is spelled out has a fixed length.
        ".byte 0xe9",
        ".if .Lstub < {floats}", ".long {float} - . - 4", ".else", ".long {integer} - . - 4", ".endif",
        ".fill {bytes} - (. - 2b), 1, 0xcc", ".set .Lstub, .Lstub + 1", ".endr",
        count = const STUBS, floats = const FLOAT_STUBS, bytes = const STUB_BYTES,
        float = sym returning_float, integer = sym returning_integer,
    );
    #[cfg(target_arch = "aarch64")]
    naked_asm!(
        ".set .Lstub, 0", ".rept {count}",
        "hint 34", "mov x16, #.Lstub", "fmov d7, x16",
        ".if .Lstub < {floats}", "b {float}", ".else", "b {integer}", ".endif",
        ".zero {bytes} - 16", ".set .Lstub, .Lstub + 1", ".endr",
        count = const STUBS, floats = const FLOAT_STUBS, bytes = const STUB_BYTES,
        float = sym returning_float, integer = sym returning_integer,
    );
}

/// The code that stubs share. No call takes more than one floating-point number, and that is passed on.
macro_rules! define_entry {
    ($name:ident -> $result:ty, $to_word:expr, $from_word:expr; [$($word:ident)+]) => {
        #[allow(clippy::too_many_arguments)]
        extern "C-unwind" fn $name(
            $($word: usize,)+ float: f64, _: f64, _: f64, _: f64, _: f64, _: f64, _: f64, stub: f64,
        ) -> $result {
            type Function = unsafe extern "C-unwind" fn($($word: usize,)+ f64) -> $result;
            let (target, role) = &BINDINGS[stub.to_bits() as usize];
            let (role, target) = (Role::of_number(role.load(Acquire)), target.load(Relaxed));
            $from_word(enter(role, &mut [$($word),+], |&[$($word),+]| {
                // SAFETY: the target is the function that the caller meant, and a C function ignores the words
                // past its last argument.
                $to_word(unsafe { std::mem::transmute::<usize, Function>(target)($($word,)+ float) })
            }))
        }
    };
}
with_words!(define_entry! { returning_integer -> usize, usize::from, usize::from; });
with_words!(define_entry! {
    returning_float -> f64, |float: f64| float.to_bits() as usize, |word| f64::from_bits(word as u64);
});

#[inline]
fn enter(role: Role, words: &mut Words, real: impl Fn(&Words) -> usize) -> usize {
    let call = match role {
        Role::Callback(callback) => return callbacks::run(callback, words, real),
        Role::FortranPoll(call) => return fortran::poll(call, words, real),
        Role::Call(call) => call,
    };
    let mut _command_lines = None;
    if !call.is_described() && !thread::with(|thread| thread.works_for_stack()) {
        let _errno = Errno::save();
        callbacks::wrap(call, words);
        _command_lines = spawn::redirect(call, words);
    }
    intercept(call, words, real)
}
