//! What each instruction means, by the chapters of NVIDIA's "Parallel Thread Execution ISA".

mod atomic;
mod bits;
mod carry;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod memory;
mod moves;
mod packed;
mod special;
mod system_calls;
mod together;

pub use special::special_register;

use crate::decode::{Decoded, Instruction};

/// Adds the operations of an instruction to its function.
pub fn decode(opcode: &str, it: &mut Instruction) -> Decoded {
    match opcode {
        "mov" => moves::mov(it),
        "selp" => moves::select(it),
        "slct" => moves::select_by_sign(it),
        "cvt" => convert::convert(it),
        "setp" => compare::set_predicate(it),
        "set" => compare::set(it),
        "testp" => compare::test_class(it),
        "ld" | "ldu" => memory::load(it),
        "st" => memory::store(it),
        "cvta" => memory::convert_address(it),
        "isspacep" => memory::is_in_space(it),
        "fence" | "membar" => memory::fence(it),
        "prefetch" | "prefetchu" => memory::prefetch(it),
        "atom" | "red" => atomic::atomic(it, opcode == "atom"),
        "bra" | "brx" | "call" | "ret" | "exit" | "trap" | "brkpt" | "nanosleep" | "griddepcontrol" => {
            control::decode(opcode, it)
        }
        "bar" | "barrier" => together::barrier(it),
        "vote" => together::vote(it),
        "shfl" => together::shuffle(it),
        "redux" => together::reduce(it),
        "match" => together::match_values(it),
        "activemask" => together::active_mask(it),
        "and" | "or" | "xor" | "not" | "cnot" | "lop3" => bits::logic(opcode, it),
        "shl" | "shr" | "shf" => bits::shift(opcode, it),
        "popc" | "clz" | "bfind" | "brev" | "bfe" | "bfi" | "fns" | "bmsk" | "szext" => {
            bits::field(opcode, it)
        }
        "prmt" => bits::permute(it),
        "dp4a" | "dp2a" => packed::dot_product(opcode, it),
        "vabsdiff4" => packed::byte_distances(it),
        "addc" | "subc" | "madc" => carry::decode(opcode, it),
        _ if it.has("cc") => carry::decode(opcode, it),
        _ if it.is_on_floats() => float::decode(opcode, it),
        _ => match packed::take_halves(it) {
            Some(half) => packed::on_halves(opcode, it, half),
            None => integer::decode(opcode, it),
        },
    }
}
