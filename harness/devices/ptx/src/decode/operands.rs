//! From the arguments of an instruction to operands.
//!
//! An operation reads only registers and constants. Anything else, such as a special register or an address in the
//! frame, is put into a new register by an operation of its own.

use super::names::Binding;
use super::{Builder, Decoded, Unknown, lanewise};
use crate::instructions::special_register;
use crate::op::{Action, Kind, LANES, Op, Operand, Trend};
use crate::run::spaces::{Addressing, LOCAL};
use crate::syntax::{Argument, Space, Type};

impl<'a> Builder<'a, '_> {
    /// A register that is written. `_` is one that nobody reads.
    pub fn result(&mut self, argument: &Argument, of: Type) -> Decoded<Operand> {
        let &Argument::Name(name, 0) = argument else {
            return Err(Unknown::Form);
        };
        match (self.names.get(name), of == Type::PREDICATE) {
            (Some(Binding::Register(register @ Operand::Predicate(_))), true)
            | (Some(Binding::Register(register @ Operand::Value(_))), false) => Ok(register),
            (None, true) if name == "_" => Ok(Operand::Predicate(self.names.new_register())),
            (None, false) if name == "_" => Ok(Operand::Value(self.names.new_register())),
            _ => Err(Unknown::Form),
        }
    }

    pub fn source(&mut self, argument: &Argument, of: Type) -> Decoded<Operand> {
        match *argument {
            _ if of == Type::PREDICATE => self.predicate(argument),
            Argument::Literal(literal) => Ok(self.constant(literal.bits(of))),
            Argument::Name(name, offset) => match self.named(name)? {
                (Operand::Constant(number), _) => {
                    Ok(self.constant(self.constants[number as usize][0].wrapping_add(offset)))
                }
                (register, _) if offset == 0 => Ok(register),
                (register, _) => {
                    let (sum, add) = (
                        Operand::Value(self.names.new_register()),
                        lanewise(move |[a]| a.wrapping_add(offset)),
                    );
                    self.ops.push(Op::new(Kind::Compute(add, Trend::Sum), &[sum], &[register]));
                    Ok(sum)
                }
            },
            _ => Err(Unknown::Form),
        }
    }

    pub fn predicate(&mut self, argument: &Argument) -> Decoded<Operand> {
        match *argument {
            Argument::Literal(literal) => Ok(self.constant(literal.bits(Type::B32))),
            Argument::Negated(name) => match self.result(&Argument::Name(name, 0), Type::PREDICATE)? {
                Operand::Predicate(number) => Ok(Operand::NegatedPredicate(number)),
                _ => Err(Unknown::Form),
            },
            _ => self.result(argument, Type::PREDICATE),
        }
    }

    /// The base of an address in brackets, and how it becomes a generic address.
    pub fn address(&mut self, argument: &Argument, space: Option<Space>) -> Decoded<(Operand, Addressing)> {
        let Argument::Address(inner) = argument else {
            return Err(Unknown::Form);
        };
        let (base, own_space, offset) = match **inner {
            Argument::Name(name, offset) => self.named(name).map(|(base, space)| (base, space, offset))?,
            Argument::Literal(literal) => (self.constant(0), None, literal.bits(Type::B64)),
            _ => return Err(Unknown::Form),
        };
        Ok((base, Addressing::new(space.or(own_space), offset)))
    }

    pub fn jump(&mut self, label: &'a str) -> Kind {
        Kind::Jump(self.names.use_label(label))
    }

    /// The labels of a `.branchtargets`.
    pub fn branch_targets(&self, name: &str) -> Decoded<Vec<&'a str>> {
        if let Some(Binding::Labels(labels)) = self.names.get(name) { Ok(labels) } else { Err(Unknown::Form) }
    }

    pub fn new_predicate(&mut self) -> Operand {
        Operand::Predicate(self.names.new_register())
    }

    /// The register that holds the carry flag.
    pub fn carry(&mut self) -> Operand {
        Operand::Value(*self.carry.get_or_insert_with(|| self.names.new_register()))
    }

    pub fn push(&mut self, op: Op) {
        self.ops.push(op);
    }

    /// The value of a name, and the state space of a variable.
    fn named(&mut self, name: &str) -> Decoded<(Operand, Option<Space>)> {
        let symbol = match self.names.get(name) {
            Some(Binding::Register(register @ Operand::Value(_))) => return Ok((register, None)),
            Some(Binding::InFrame(place)) => {
                let address: Action = Box::new(move |machine, op| {
                    machine.set_values(op.results[0], &[LOCAL + (machine.frame + place.start) as u64; LANES]);
                    Ok(())
                });
                return Ok((self.computed(address, Trend::Other), Some(Space::Local)));
            }
            Some(Binding::Symbol(symbol)) => symbol,
            Some(_) => return Err(Unknown::Form),
            None => match special_register(name) {
                Some((action, trend)) => return Ok((self.computed(action, trend), None)),
                None => self.linker.resolve(name).map_err(Unknown::Failed)?.ok_or(Unknown::Form)?,
            },
        };
        Ok((self.constant(symbol.address), Some(symbol.space)))
    }

    fn computed(&mut self, action: Action, trend: Trend) -> Operand {
        let register = Operand::Value(self.names.new_register());
        self.ops.push(Op::new(Kind::Compute(action, trend), &[register], &[]));
        register
    }
}
