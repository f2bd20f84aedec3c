//! The interpreter, held against LLVM: its assembler, its disassembler and its compiler.

mod compiled;
mod decoder;
mod gpu;
mod instructions;
mod launches;
mod llvm;
mod memory;
mod scheduling;
