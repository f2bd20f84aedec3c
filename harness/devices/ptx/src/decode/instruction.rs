//! One instruction while it is decoded.
//!
//! Its decoder takes the modifiers that it understands. If one is left over, the instruction is unknown, so no
//! modifier is ever ignored by accident.

use rankle_kernels::Fault;

use super::Builder;
use crate::op::{Action, Kind, Op, Operand, Trend};
use crate::syntax::{Argument, Statement, Type};

/// Why an instruction was not decoded.
pub enum Unknown {
    /// The interpreter lacks this form, which matters only if a thread gets there.
    Form,
    /// A symbol that it names could not be linked.
    Failed(Fault),
}

pub type Decoded<T = ()> = Result<T, Unknown>;

pub struct Instruction<'i, 'a, 'b> {
    pub function: &'i mut Builder<'a, 'b>,
    pub arguments: &'i [Argument<'a>],
    pub guard: Operand,
    modifiers: Vec<&'a str>,
}

impl<'i, 'a, 'b> Instruction<'i, 'a, 'b> {
    /// Also returns the opcode.
    pub(super) fn new(
        function: &'i mut Builder<'a, 'b>,
        statement: &'i Statement<'a>,
    ) -> Decoded<(&'a str, Self)> {
        let guard = statement.guard.as_ref().map_or(Ok(Operand::None), |guard| function.predicate(guard))?;
        let mut words = statement.form.split('.');
        let opcode = words.next().unwrap_or_default();
        Ok((opcode, Self { function, arguments: &statement.arguments, guard, modifiers: words.collect() }))
    }

    pub(super) fn finish(self) -> Decoded {
        self.require(self.modifiers.is_empty())
    }

    pub fn require(&self, is_known: bool) -> Decoded {
        if is_known { Ok(()) } else { Err(Unknown::Form) }
    }

    /// Takes the first modifier that `meaning` knows.
    pub fn take<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (index, found) =
            self.modifiers.iter().enumerate().find_map(|(at, word)| Some((at, meaning(word)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    /// Whether it has a modifier, which is left for its decoder.
    pub fn has(&self, name: &str) -> bool {
        self.modifiers.contains(&name)
    }

    pub fn one_of<'n>(&mut self, names: &[&'n str]) -> Option<&'n str> {
        self.take(|word| names.iter().copied().find(|&name| name == word))
    }

    pub fn take_type(&mut self) -> Decoded<Type> {
        self.take(Type::named).ok_or(Unknown::Form)
    }

    /// Whether its first type is a floating-point one.
    pub fn is_on_floats(&self) -> bool {
        self.modifiers.iter().find_map(|word| Type::named(word)).is_some_and(|first| first.format().is_some())
    }

    /// The arguments, which must be exactly `N`.
    pub fn exactly<const N: usize>(&self) -> Decoded<&'i [Argument<'a>; N]> {
        self.arguments.try_into().map_err(|_| Unknown::Form)
    }

    /// The operands of the common form: one result, and then `N` sources of type `of`.
    pub fn operands<const N: usize>(&mut self, of: Type) -> Decoded<(Operand, [Operand; N])> {
        let (result, arguments) = self.arguments.split_first().ok_or(Unknown::Form)?;
        self.require(arguments.len() == N)?;
        let mut sources = [Operand::None; N];
        for (source, argument) in sources.iter_mut().zip(arguments) {
            *source = self.function.source(argument, of)?;
        }
        Ok((self.function.result(result, of)?, sources))
    }

    /// Decodes the common form, as a function of each lane's sources.
    pub fn lanewise<const N: usize>(
        &mut self,
        of: Type,
        trend: Trend,
        function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Decoded {
        self.require(of != Type::PREDICATE)?;
        let (result, sources) = self.operands::<N>(of)?;
        self.compute(lanewise(function), trend, &[result], &sources)
    }

    /// As [`Instruction::lanewise`], for rare instructions: they share one loop, which keeps the build short.
    pub fn scalar<const N: usize>(
        &mut self,
        of: Type,
        function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Decoded {
        let function: Box<dyn Fn([u64; N]) -> u64 + Send + Sync> = Box::new(function);
        self.lanewise(of, Trend::Other, function)
    }

    pub fn compute(
        &mut self,
        action: Action,
        trend: Trend,
        results: &[Operand],
        sources: &[Operand],
    ) -> Decoded {
        self.emit(Kind::Compute(action, trend), results, sources)
    }

    pub fn emit(&mut self, kind: Kind, results: &[Operand], sources: &[Operand]) -> Decoded {
        self.function.ops.push(Op { guard: self.guard, ..Op::new(kind, results, sources) });
        Ok(())
    }
}

/// The action that sets the first result of each lane to a function of its first `N` sources.
pub fn lanewise<const N: usize>(function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static) -> Action {
    Box::new(move |machine, op| {
        let sources: [_; N] = std::array::from_fn(|index| machine.registers.values(op.sources[index]));
        let values =
            machine.for_active_lanes(|lane| function(std::array::from_fn(|index| sources[index][lane])));
        machine.set_values(op.results[0], &values);
        Ok(())
    })
}
