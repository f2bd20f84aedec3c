//! Tests of the interpreter, by the chapters of NVIDIA's "Parallel Thread Execution ISA".
//!
//! Expected values come from the manual's pseudo-code and tables, or from the host's arithmetic. None comes from a GPU.

mod atomics;
mod bits;
mod calls;
mod comparisons;
mod control;
mod conversions;
mod damage;
mod faults;
mod floats;
mod gpu;
mod integers;
mod kernel;
mod linking;
mod memory;
mod scheduling;
mod small_floats;
mod syntax;
mod table;
mod warps;
