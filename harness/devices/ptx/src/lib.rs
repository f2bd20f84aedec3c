//! An interpreter of PTX, NVIDIA's virtual instruction set.
//!
//! A [`Library`] holds the modules of one fat binary, and a [`Program`] links them for one context. A function is
//! decoded at its first call, into operations that each run on all 32 lanes of a warp. An instruction that is not
//! known here stops a kernel only when a thread reaches it.
//!
//! | Module | Job |
//! |---|---|
//! | `syntax` | From text to declarations and statements |
//! | `library`, `program` | Finding a symbol's module, and giving the symbol an address |
//! | `decode` | From a function's statements to its operations |
//! | `instructions` | What each instruction means |
//! | `run` | Warps: their registers, memory and divergence |

#![warn(missing_docs)]

mod decode;
mod instructions;
mod library;
mod op;
mod program;
mod run;
mod syntax;

pub use library::Library;
pub use program::{Context, Program};
pub use run::{Launch, Shape};
