//! Instructions as text. It follows LLVM's assembler, so that the decoder can be tested against that.
//!
//! Constants are written as their bits, and the two offsets of an access to LDS in bytes. Modifiers that have their
//! default value or no effect here are left out.

use std::fmt::{Display, Formatter, Result};

use crate::instruction::{
    ADDRESS, Access, AcrossLanes, BASE, DATA, Effect, Form, Instruction, Kind, SECOND, Space,
};
use crate::operand::{EXEC, FIRST_ACCUMULATOR, M0, Operand, Part, Place, Rest, Type, VCC};

const FLAT_SCRATCH: u8 = 102;

impl Display for Instruction {
    fn fmt(&self, formatter: &mut Formatter) -> Result {
        let (operands, mut modifiers) = match &self.kind {
            Kind::Access(access) => self.access_text(access),
            Kind::Vector(vector) => self.vector_text(&vector.form),
            Kind::AcrossLanes(AcrossLanes::Pull(offset) | AcrossLanes::Push(offset)) if *offset != 0 => {
                (written(self.operands()), vec![format!("offset:{offset}")])
            }
            _ => (written(self.operands()), Vec::new()),
        };
        if matches!(&self.kind, Kind::Vector(vector) if vector.clamps) {
            modifiers.push("clamp".into());
        }
        let pieces = [self.name.concat(), operands.join(", "), modifiers.join(" ")];
        formatter.write_str(pieces.join(" ").trim_end())
    }
}

impl Instruction {
    fn access_text(&self, access: &Access) -> (Vec<String>, Vec<String>) {
        let [address, data, second, base] = [ADDRESS, DATA, SECOND, BASE].map(|index| &self.sources[index]);
        let or_off = |operand: &Operand| vec![written([operand]).pop().unwrap_or("off".into())];
        let operands = match access.space {
            Space::Flat | Space::Lds => written(self.operands()),
            Space::Global | Space::Scratch => {
                [written([&self.result]), or_off(address), written([data]), or_off(base)].concat()
            }
            Space::Buffer => {
                let moved = if data.is_present() { data } else { &self.result };
                [written([moved]), or_off(address), written([second, base])].concat()
            }
        };
        let offsets = match access.second_offset {
            Some(second) => [("offset0", access.offset), ("offset1", second)],
            None => [("offset", access.offset), ("", 0)],
        };
        let offsets = offsets
            .iter()
            .filter(|(_, offset)| *offset != 0)
            .map(|(name, offset)| format!("{name}:{offset}"));
        let returns = matches!(access.effect, Effect::Atomic(_)) && self.result.is_present();
        let has_offset = (access.space == Space::Buffer && address.is_present()).then(|| "offen".into());
        let returns = (access.space != Space::Lds && returns).then(|| "glc".into());
        (operands, has_offset.into_iter().chain(offsets).chain(returns).collect())
    }

    fn vector_text(&self, form: &Form) -> (Vec<String>, Vec<String>) {
        let sources: Vec<_> = self.sources.iter().copied().filter(Operand::is_present).collect();
        let is_upper = |operand: &Operand| matches!(operand.part, Part::Half(1) | Part::Word(1));
        let mut operands: Vec<_> = self.operands().copied().collect();
        let modifiers = match form {
            Form::Plain => Vec::new(),
            Form::Sdwa => {
                let parts = [("dst", &self.result), ("src0", &self.sources[0]), ("src1", &self.sources[1])];
                let [result, first, second] = parts.map(|(name, operand)| match operand.part {
                    Part::Byte(number) => Some(format!("{name}_sel:BYTE_{number}")),
                    Part::Half(number) => Some(format!("{name}_sel:WORD_{number}")),
                    _ => None,
                });
                let rest = match self.result.rest {
                    Rest::Zeros => None,
                    Rest::SignExtended => Some("dst_unused:UNUSED_SEXT".into()),
                    Rest::Preserved => Some("dst_unused:UNUSED_PRESERVE".into()),
                };
                operands[0].rest = Rest::Zeros;
                vec![result, rest, first, second]
            }
            Form::Halves => vec![list("op_sel", sources.iter().chain([&self.result]).map(is_upper), false)],
            Form::Mixed => vec![
                list("op_sel", sources.iter().map(is_upper), false),
                list("op_sel_hi", sources.iter().map(|source| source.kind == Type::F16), false),
            ],
            Form::Packed(upper) => {
                operands.iter_mut().for_each(|operand| operand.negated = false);
                // A move has no choice of its own for the upper element.
                let upper = if self.name[0] == "v_pk_mov_b32" { &[][..] } else { &upper[..sources.len()] };
                vec![
                    list("op_sel", sources.iter().map(is_upper), false),
                    list("op_sel_hi", upper.iter().map(is_upper), true),
                    list("neg_lo", sources.iter().map(|source| source.negated), false),
                    list("neg_hi", upper.iter().map(|source| source.negated), false),
                ]
            }
            Form::Dpp(dpp) => vec![
                Some(format!("dpp:{:#x} row_mask:{:#x} bank_mask:{:#x}", dpp.pattern, dpp.rows, dpp.banks)),
                dpp.fills_with_zero.then(|| "bound_ctrl:1".into()),
            ],
        };
        (written(&operands), modifiers.into_iter().flatten().collect())
    }
}

/// A modifier with a bit for each operand, unless all of them are `usual`.
fn list(name: &str, bits: impl Iterator<Item = bool> + Clone, usual: bool) -> Option<String> {
    let digits: Vec<_> = bits.clone().map(|bit| if bit { "1" } else { "0" }).collect();
    bits.into_iter().any(|bit| bit != usual).then(|| format!("{name}:[{}]", digits.join(",")))
}

fn written<'a>(operands: impl IntoIterator<Item = &'a Operand>) -> Vec<String> {
    let is_written = |operand: &&Operand| operand.is_present() && !operand.implied;
    operands.into_iter().filter(is_written).map(operand_text).collect()
}

fn operand_text(operand: &Operand) -> String {
    let range = |prefix: &str, first: u16| match u16::from(operand.words) {
        1 => format!("{prefix}{first}"),
        words => format!("{prefix}[{first}:{}]", first + words - 1),
    };
    let pair = |name: &str, number: u8| match operand.words {
        1 => format!("{name}_{}", if number & 1 == 0 { "lo" } else { "hi" }),
        _ => name.into(),
    };
    let mut text = match operand.place {
        Place::Scalar(number) if number & !1 == FLAT_SCRATCH => pair("flat_scratch", number),
        Place::Scalar(number) if number & !1 == VCC => pair("vcc", number),
        Place::Scalar(number) if number & !1 == EXEC => pair("exec", number),
        Place::Scalar(M0) => "m0".into(),
        Place::Scalar(number) => range("s", number.into()),
        Place::Vector(number @ FIRST_ACCUMULATOR..) => range("a", number - FIRST_ACCUMULATOR),
        Place::Vector(number) => range("v", number),
        Place::Constant(value) => format!("{:#x}", value & u64::MAX >> (64 - operand.kind.bits())),
        Place::Scc => "src_scc".into(),
        Place::None | Place::LaneNumber => String::new(),
    };
    if operand.rest == Rest::SignExtended {
        text = format!("sext({text})");
    }
    if operand.absolute {
        text = format!("|{text}|");
    }
    if operand.negated { format!("-{text}") } else { text }
}
