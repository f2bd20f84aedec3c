//! An interpreter of gfx90a, the machine code of AMD's Instinct MI200 GPUs.
//!
//! AMD calls a warp a *wave*, a block a *workgroup*, shared memory *LDS*, and local memory *scratch*. A wave has 64
//! lanes and one program counter. Its scalar instructions run once, and its vector instructions on the lanes that the
//! register EXEC names. Code is decoded from the process's memory as a launch reaches it, so an instruction that is
//! not known here stops only a kernel that runs it.
//!
//! | Module | Job |
//! |---|---|
//! | `decode` | From the bits of each encoding to an [`Instruction`] |
//! | `instruction`, `operand`, `text` | That form, and how the assembler would write it |
//! | `instructions` | What each opcode means |
//! | `dispatch`, `symbol` | A launch: the first state of its waves, and its kernel's name |
//! | `run` | Waves: their registers, memory and turns |

#![warn(missing_docs)]

mod decode;
mod dispatch;
mod instruction;
mod instructions;
mod lanes;
mod operand;
mod run;
mod symbol;
mod text;

pub use decode::decode;
pub use dispatch::Dispatch;
pub use instruction::Instruction;
