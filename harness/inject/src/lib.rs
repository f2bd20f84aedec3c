//! The library that is preloaded into every rank. It applies faults and writes the journal.
//!
//! It is built against no stack. Every call goes through one function that forwards machine words,
//! and the protocol's table of calls says what those words mean.
//!
//! It runs inside somebody else's process. So it keeps `errno`, lets exceptions, cancellations and `longjmp` pass,
//! and starts afresh in the child of a `fork`.

mod arguments;
mod callbacks;
mod communicators;
mod device;
mod dlsym;
mod effects;
mod exports;
mod fork;
mod fortran;
mod history;
mod hooks;
mod intercept;
mod marks;
mod mpi;
mod nccl;
mod observe;
mod pending;
mod proc_address;
mod profiling;
mod rank;
mod relocations;
mod resolve;
mod retry;
mod rounds;
mod spawn;
mod start;
mod stubs;
mod substitute;
mod thread;

/// Enough for the longest signature: six registers, and a 128-byte identifier on the stack.
const WORDS: usize = 22;

/// A call's argument registers and stack words. Those past its last argument mean nothing.
type Words = [usize; WORDS];

/// Hands `$consumer` a name for each of the [`Words`].
macro_rules! with_words {
    ($consumer:ident! { $($context:tt)* }) => {
        $consumer! { $($context)* [a b c d e f g h i j k l m n o p q r s t u v] }
    };
}
use with_words;
