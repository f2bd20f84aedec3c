//! From the text of a function to its operations.

mod blocks;
mod instruction;
mod layout;
mod names;
mod operands;
mod passing;
mod slots;

use std::collections::HashMap;
use std::ops::Range;

use rankle_kernels::{Direction, Fault, Result};

pub use instruction::{Decoded, Instruction, Unknown, lanewise};
use names::{Binding, Names};
pub use passing::Passed;

use crate::instructions;
use crate::op::{Function, Kind, LANES, Lanes, Op, Operand, Trend};
use crate::program::{ModuleLinker, Symbol};
use crate::run::spaces::{FRAME_ALIGNMENT, PARAMETERS};
use crate::syntax::{Declaration, Space, Statement, Tokens, Type};

/// The most that CUDA lets a kernel have.
const MOST_PARAMETER_BYTES: usize = 32_764;

/// A function while it is decoded.
pub struct Builder<'a, 'b> {
    names: Names<'a>,
    linker: ModuleLinker<'b>,
    ops: Vec<Op>,
    constants: Vec<Lanes>,
    constant_numbers: HashMap<u64, u32>,
    frame_bytes: usize,
    kernel_parameter_bytes: usize,
    results: Vec<Passed>,
    carry: Option<u32>,
}

/// Decodes the function or kernel that `tokens` has, from its `.func` or `.entry`.
pub fn decode(mut tokens: Tokens, linker: ModuleLinker) -> Result<Function> {
    let (names, ops, constants, constant_numbers) = Default::default();
    let mut builder = Builder {
        names,
        linker,
        ops,
        constants,
        constant_numbers,
        frame_bytes: 0,
        kernel_parameter_bytes: 0,
        results: Vec::new(),
        carry: None,
    };
    let is_kernel = tokens.take() == ".entry";
    builder.results = builder.parameters(&mut tokens, false)?;
    let symbol = tokens.name()?.to_owned();
    let parameters = builder.parameters(&mut tokens, is_kernel)?;
    if builder.kernel_parameter_bytes > MOST_PARAMETER_BYTES {
        return Err(Fault::unsupported(format!("its parameters take more than {MOST_PARAMETER_BYTES} B")));
    }
    builder.transfer(&parameters, Direction::Read, Operand::None);
    // Hints for the compiler, such as `.maxntid`, come between.
    while !matches!(tokens.peek(), "{" | "") {
        tokens.take();
    }
    builder.body(&mut tokens).map_err(|fault| fault.in_function(&symbol))?;
    builder.push_return(Operand::None);

    let Builder { names, mut ops, constants, frame_bytes, results, .. } = builder;
    for op in &mut ops {
        if let Kind::Jump(target) = &mut op.kind {
            *target = names.place_of_label(*target)?;
        }
    }
    let mut ops = layout::in_order_of_flow(ops);
    let slots = slots::assign(&mut ops, names.registers());
    let frame_bytes = frame_bytes.next_multiple_of(FRAME_ALIGNMENT);
    let (parameters, results) = (Passed::places(&parameters), Passed::places(&results));
    Ok(Function { symbol, is_kernel, ops, constants, slots, frame_bytes, parameters, results })
}

impl<'a> Builder<'a, '_> {
    fn parameters(&mut self, tokens: &mut Tokens<'a>, of_kernel: bool) -> Result<Vec<Passed>> {
        let mut list = Vec::new();
        if tokens.eat("(") {
            while !tokens.eat(")") {
                let at_parameter = *tokens;
                let parameter = Declaration::parse(tokens)?;
                list.push(match (parameter.space, of_kernel) {
                    (Space::Parameter, true) => Passed::variable(self.kernel_parameter(parameter)),
                    (Space::Parameter, false) => Passed::variable(self.in_frame(parameter)),
                    (Space::Register, false)
                        if parameter.is_scalar() && parameter.element != Type::PREDICATE =>
                    {
                        let register = self.names.declare_registers(parameter.name, None, false)?;
                        self.with_place(register)
                    }
                    _ => return Err(at_parameter.unexpected()),
                });
                tokens.eat(",");
            }
        }
        Ok(list)
    }

    fn kernel_parameter(&mut self, parameter: Declaration<'a>) -> Range<usize> {
        let place = append(&mut self.kernel_parameter_bytes, parameter);
        let symbol =
            Symbol { space: Space::Parameter, address: PARAMETERS + place.start as u64, bytes: place.len() };
        self.names.bind(parameter.name, Binding::Symbol(symbol));
        place
    }

    fn in_frame(&mut self, variable: Declaration<'a>) -> Range<usize> {
        let place = append(&mut self.frame_bytes, variable);
        self.names.bind(variable.name, Binding::InFrame(place.clone()));
        place
    }

    fn body(&mut self, tokens: &mut Tokens<'a>) -> Result {
        loop {
            match tokens.peek() {
                "" => return Ok(()),
                "{" => self.names.enter_scope(),
                "}" => self.names.leave_scope(),
                ";" => {}
                directive if directive.starts_with('.') => {
                    self.directive(tokens)?;
                    continue;
                }
                _ => {
                    self.label_or_instruction(tokens)?;
                    continue;
                }
            }
            tokens.take();
        }
    }

    fn directive(&mut self, tokens: &mut Tokens<'a>) -> Result {
        match tokens.peek() {
            ".loc" => tokens.skip_past(b'\n'),
            ".pragma" | ".callprototype" | ".calltargets" => tokens.skip_past(b';'),
            _ => {
                let is_register = tokens.peek() == ".reg";
                let mut declaration = match Declaration::parse(tokens) {
                    Ok(declaration) if !is_register || declaration.is_scalar() => declaration,
                    Err(fault) if !is_register => return Err(fault),
                    // Other registers, such as those of 128 bits, make the instructions that name them unknown.
                    _ => {
                        tokens.skip_past(b';');
                        return Ok(());
                    }
                };
                loop {
                    self.declare(declaration, tokens)?;
                    if !tokens.eat(",") {
                        break;
                    }
                    declaration = declaration.with_next_name(tokens)?;
                }
                tokens.expect(";")?;
            }
        }
        Ok(())
    }

    fn declare(&mut self, declaration: Declaration<'a>, tokens: &mut Tokens<'a>) -> Result {
        let Declaration { space, element, name, bytes, .. } = declaration;
        match space {
            Space::Register => {
                let count = if tokens.eat("<") { Some(tokens.count()?) } else { None };
                tokens.eat(">");
                self.names.declare_registers(name, count, element == Type::PREDICATE)?;
            }
            Space::Local | Space::Parameter => drop(self.in_frame(declaration)),
            Space::Shared => {
                let symbol = self.linker.allocate_shared(bytes)?;
                self.names.bind(name, Binding::Symbol(symbol));
            }
            _ => return Err(tokens.unexpected()),
        }
        Ok(())
    }

    fn label_or_instruction(&mut self, tokens: &mut Tokens<'a>) -> Result {
        let mut ahead = *tokens;
        let (first, start) = (ahead.take(), tokens.offset());
        if ahead.eat(":") {
            *tokens = ahead;
            if tokens.eat(".branchtargets") {
                let mut labels = Vec::new();
                while !tokens.eat(";") {
                    labels.push(tokens.name()?);
                    tokens.eat(",");
                }
                self.names.bind(first, Binding::Labels(labels));
            } else {
                self.names.place_label(first, self.ops.len());
            }
            return Ok(());
        }
        let (mut at_guard, ops_before) = (*tokens, self.ops.len());
        let statement = Statement::parse(tokens).inspect_err(|_| tokens.skip_past(b';'));
        let decoded = statement.map_err(|_| Unknown::Form).and_then(|statement| {
            let (opcode, mut instruction) = Instruction::new(self, &statement)?;
            instructions::decode(opcode, &mut instruction)?;
            instruction.finish()
        });
        match decoded {
            Ok(()) => {}
            Err(Unknown::Failed(fault)) => return Err(fault),
            Err(Unknown::Form) => {
                let text = tokens.since(start).split(';').next().unwrap_or_default();
                let text = Vec::from_iter(text.split_whitespace()).join(" ");
                let detail = format!("the interpreter does not know the PTX instruction `{text:.200}`");
                let refuse =
                    Kind::Compute(Box::new(move |_, _| Err(Fault::unsupported(&detail))), Trend::Other);
                let guard = Statement::parse_guard(&mut at_guard).ok().flatten();
                let guard = guard.and_then(|guard| self.predicate(&guard).ok()).unwrap_or_default();
                self.ops.truncate(ops_before);
                self.ops.push(Op { guard, ..Op::new(refuse, &[], &[]) });
            }
        }
        Ok(())
    }

    pub fn constant(&mut self, bits: u64) -> Operand {
        Operand::Constant(*self.constant_numbers.entry(bits).or_insert_with(|| {
            self.constants.push([bits; LANES]);
            self.constants.len() as u32 - 1
        }))
    }
}

/// Puts a variable after the `used` bytes.
fn append(used: &mut usize, variable: Declaration) -> Range<usize> {
    let start = used.next_multiple_of(variable.alignment);
    *used = start + variable.bytes.unwrap_or(0);
    start..*used
}
