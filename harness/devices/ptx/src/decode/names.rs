//! The names that a function declares: registers, variables and labels, in nested scopes.

use std::collections::HashMap;
use std::ops::Range;

use rankle_kernels::{Fault, Result};

use crate::op::Operand;
use crate::program::Symbol;

/// Far more than compilers use.
const MOST_REGISTERS: usize = 1 << 20;

#[derive(Clone, Debug)]
pub enum Binding<'a> {
    Register(Operand),
    /// A local variable or a parameter, in each thread's frame.
    InFrame(Range<usize>),
    Symbol(Symbol),
    /// The targets of an indexed branch.
    Labels(Vec<&'a str>),
}

struct Declared<'a> {
    scope: usize,
    name: &'a str,
    /// For `%r<8>`, which declares `%r0` to `%r7`. The binding is that of the first.
    count: Option<usize>,
    binding: Binding<'a>,
}

#[derive(Default)]
pub struct Names<'a> {
    /// What is visible, innermost last. Compilers declare few names, and number their registers.
    declared: Vec<Declared<'a>>,
    registers: usize,
    /// The current scope. Scopes are numbered as they open, and 0 has the parameters.
    scope: usize,
    /// The scope around each one from 1.
    outer_scopes: Vec<usize>,
    labels: HashMap<(usize, &'a str), usize>,
    /// Each use of a label, which may come before the label.
    label_uses: Vec<(usize, &'a str)>,
}

impl<'a> Names<'a> {
    pub fn enter_scope(&mut self) {
        self.outer_scopes.push(self.scope);
        self.scope = self.outer_scopes.len();
    }

    pub fn leave_scope(&mut self) {
        while self.declared.pop_if(|declared| declared.scope == self.scope).is_some() {}
        self.scope = self.outer(self.scope).unwrap_or(0);
    }

    pub fn bind(&mut self, name: &'a str, binding: Binding<'a>) {
        self.declared.push(Declared { scope: self.scope, name, count: None, binding });
    }

    /// Returns the first of them.
    pub fn declare_registers(
        &mut self,
        name: &'a str,
        count: Option<usize>,
        are_predicates: bool,
    ) -> Result<Operand> {
        let first = self.new_register();
        self.registers += count.unwrap_or(0);
        if self.registers > MOST_REGISTERS {
            return Err(Fault::unsupported(format!("it declares more than {MOST_REGISTERS} registers")));
        }
        let first = if are_predicates { Operand::Predicate(first) } else { Operand::Value(first) };
        self.declared.push(Declared { scope: self.scope, name, count, binding: Binding::Register(first) });
        Ok(first)
    }

    pub fn new_register(&mut self) -> u32 {
        self.registers += 1;
        self.registers as u32 - 1
    }

    pub fn registers(&self) -> usize {
        self.registers
    }

    pub fn get(&self, name: &str) -> Option<Binding<'a>> {
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let number = name[stem.len()..].parse::<u32>().ok();
        self.declared.iter().rev().find_map(|declared| match (declared.count, &declared.binding) {
            (Some(count), &Binding::Register(mut register)) if declared.name == stem => {
                *register.register()? += number.filter(|&number| (number as usize) < count)?;
                Some(Binding::Register(register))
            }
            (None, binding) if declared.name == name => Some(binding.clone()),
            _ => None,
        })
    }

    pub fn place_label(&mut self, name: &'a str, op: usize) {
        self.labels.insert((self.scope, name), op);
    }

    /// Returns a number for [`Names::place_of_label`].
    pub fn use_label(&mut self, name: &'a str) -> usize {
        self.label_uses.push((self.scope, name));
        self.label_uses.len() - 1
    }

    pub fn place_of_label(&self, label_use: usize) -> Result<usize> {
        let (scope, name) = self.label_uses[label_use];
        let mut scopes = std::iter::successors(Some(scope), |&scope| self.outer(scope));
        let place = scopes.find_map(|scope| self.labels.get(&(scope, name)).copied());
        place.ok_or_else(|| Fault::unsupported(format!("its PTX has no label {name}")))
    }

    fn outer(&self, scope: usize) -> Option<usize> {
        Some(self.outer_scopes[scope.checked_sub(1)?])
    }
}
