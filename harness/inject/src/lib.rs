//! The library that is preloaded into every rank. It applies faults and writes the journal.
//!
//! It is built against no stack. Every call goes through one function that forwards machine words,
//! and the protocol's table of calls says what those words mean.

mod arguments;
mod device;
mod dlsym;
mod effects;
mod exports;
mod history;
mod intercept;
mod mpi;
mod nccl;
mod observe;
mod pending;
mod proc_address;
mod profiling;
mod rank;
mod resolve;
mod rounds;
mod substitute;

/// Enough for the longest signature: six registers, and a 128-byte identifier on the stack.
const WORDS: usize = 22;

/// A call's argument registers and stack words. Those past its last argument mean nothing.
type Words = [usize; WORDS];
