//! A virtual `libcudart.so.11.0`: the runtime of CUDA 11.8.
//!
//! It has no state, and passes its calls to the virtual `libcudart.so.12`. A process may load both, as when a program
//! for CUDA 12 links an older NCCL, and a preloaded library that wraps a call finds only the first. With a state in
//! each, a call could then leave its error, or look for its kernel, in the wrong one.

/// The body of a naked function that goes on in `libcudart.so.12`, with its arguments as they are. Only the symbol's
/// version tells that library's function from the one of the same name here.
macro_rules! jump_to {
    ($name:ident) => {
        ::std::arch::naked_asm!(
            concat!(".symver newer_", stringify!($name), ", ", stringify!($name), "@libcudart.so.12"),
            concat!(jump!(), " newer_", stringify!($name)),
        )
    };
}

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    () => {
        "jmp"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    () => {
        "b"
    };
}

mod changed;
mod removed;
mod unchanged;
