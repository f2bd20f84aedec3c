//! Walks the call stack in a snapshot, by the rules that each library keeps for exceptions.

use std::path::{Path, PathBuf};

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, EvaluationResult, FrameDescriptionEntry,
    Location, NativeEndian, Register, RegisterRule, UnwindContext, UnwindExpression, UnwindSection, Value,
};
use rankle_protocol::backtrace::Address;
use rankle_protocol::snapshot::{REGISTERS, STACK_POINTER, Snapshot, VDSO};

use super::Namer;
use super::library::Layout;

const IS_ARM: bool = cfg!(target_arch = "aarch64");
const FRAME_POINTER: usize = if IS_ARM { 29 } else { 6 };
/// The link register. x86-64 has none, and DWARF numbers its return address as if it had.
const RETURN_ADDRESS: usize = if IS_ARM { 30 } else { 16 };
/// aarch64 may keep a signature in the other bits of a return address.
const ADDRESS_BITS: u64 = if IS_ARM { (1 << 48) - 1 } else { u64::MAX };
const MOST_FRAMES: usize = 128;

type Registers = [u64; REGISTERS];
type Slice<'a> = EndianSlice<'a, NativeEndian>;

/// A file's `.eh_frame` and `.eh_frame_hdr`, each with its address.
pub struct Rules {
    pub table: (u64, Vec<u8>),
    pub index: Option<(u64, Vec<u8>)>,
}

/// The frame that called another, or that a signal interrupted.
struct Caller {
    registers: Registers,
    was_interrupted: bool,
}

impl Namer<'_> {
    /// The addresses of the thread's frames, innermost first.
    pub(super) fn unwind(&mut self, snapshot: &Snapshot) -> Vec<Address> {
        let (mut instruction, mut registers) = (snapshot.thread.instruction, snapshot.thread.registers);
        let (mut addresses, mut was_interrupted) = (Vec::new(), true);
        while addresses.len() < MOST_FRAMES {
            // A return address may be past the end of a function that ends in a call.
            let inside = instruction.wrapping_sub((!was_interrupted).into());
            let (address, by_rules) = match self.place(snapshot, inside, &registers) {
                Some(place) => place,
                // The thread has jumped through a bad pointer.
                None if was_interrupted => (Address { file: PathBuf::new(), offset: inside }, None),
                None => break,
            };
            addresses.push(address);
            let guess = || by_convention(snapshot, &registers, was_interrupted);
            let Some(caller) = by_rules.unwrap_or_else(guess).filter(|it| it.registers != registers) else {
                break;
            };
            (registers, was_interrupted) = (caller.registers, caller.was_interrupted);
            instruction = registers[RETURN_ADDRESS] & ADDRESS_BITS;
        }
        addresses
    }

    /// Finds the file that holds `instruction`. If that has a rule for it, also gives the caller, unless there is none.
    fn place(
        &mut self,
        snapshot: &Snapshot,
        instruction: u64,
        registers: &Registers,
    ) -> Option<(Address, Option<Option<Caller>>)> {
        let code = snapshot.code.iter().find(|code| code.addresses.contains(&instruction))?;
        let position = (instruction - code.addresses.start).wrapping_add(code.offset);
        let vdso = (code.file == Path::new(VDSO)).then(|| Layout::of(code.header)).flatten();
        let library = self.library(code.file);
        if library.as_ref().is_some_and(|it| !it.starts_with(code.header)) {
            // Another node, or a rebuild, has a different file of this name, whose names would be wrong.
            let file = format!("{}{}", code.file.display(), super::DELETED).into();
            return Some((Address { file, offset: position }, None));
        }
        let layout = vdso.as_ref().or(library.as_ref().map(|it| &it.layout));
        let offset = layout.and_then(|it| it.address_of(position)).unwrap_or(position);
        let rule = layout.and_then(|it| it.rules.as_ref()?.for_address(offset));
        Some((Address { file: code.file.into(), offset }, rule.map(|it| it.caller(snapshot, registers))))
    }
}

/// Guesses the caller of code that has no rules: it has just been called, or it keeps a frame pointer.
fn by_convention(snapshot: &Snapshot, registers: &Registers, was_interrupted: bool) -> Option<Caller> {
    let (mut next, stack, frame) = (*registers, registers[STACK_POINTER], registers[FRAME_POINTER]);
    let is_code = |address: &u64| snapshot.code.iter().any(|code| code.addresses.contains(address));
    let just_called = if IS_ARM { Some(registers[RETURN_ADDRESS]) } else { snapshot.word(stack) };
    if let Some(address) = just_called.filter(|it| was_interrupted && is_code(it)) {
        next[RETURN_ADDRESS] = address;
        next[STACK_POINTER] = stack.wrapping_add(if IS_ARM { 0 } else { 8 });
        return Some(Caller { registers: next, was_interrupted: false });
    }
    next[FRAME_POINTER] = snapshot.word(frame).filter(|_| frame >= stack)?;
    next[RETURN_ADDRESS] = snapshot.word(frame.checked_add(8)?)?;
    next[STACK_POINTER] = frame.checked_add(16)?;
    Some(Caller { registers: next, was_interrupted: false })
}

impl Rules {
    fn for_address(&self, address: u64) -> Option<Rule<'_>> {
        let mut table = EhFrame::new(&self.table.1, NativeEndian);
        table.set_vendor(if IS_ARM { gimli::Vendor::AArch64 } else { gimli::Vendor::Default });
        let bases = BaseAddresses::default().set_eh_frame(self.table.0);
        let entry = match &self.index {
            Some((start, bytes)) => {
                let bases = bases.clone().set_eh_frame_hdr(*start);
                let index = EhFrameHdr::new(bytes, NativeEndian).parse(&bases, 8).ok()?;
                index.table()?.fde_for_address(&table, &bases, address, EhFrame::cie_from_offset)
            }
            None => table.fde_for_address(&bases, address, EhFrame::cie_from_offset),
        };
        Some(Rule { entry: entry.ok()?, table, bases, address })
    }
}

/// How to find the caller of the instruction at `address`.
struct Rule<'a> {
    table: EhFrame<Slice<'a>>,
    bases: BaseAddresses,
    entry: FrameDescriptionEntry<Slice<'a>>,
    address: u64,
}

impl Rule<'_> {
    fn caller(&self, snapshot: &Snapshot, registers: &Registers) -> Option<Caller> {
        let mut context = UnwindContext::new();
        let row =
            self.entry.unwind_info_for_address(&self.table, &self.bases, &mut context, self.address).ok()?;
        let evaluate = |expression: &_, start| self.evaluate(expression, start, snapshot, registers);
        let frame = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                registers.get(register.0 as usize)?.wrapping_add_signed(*offset)
            }
            CfaRule::Expression(expression) => evaluate(expression, None)?,
        };
        let mut next = *registers;
        next[STACK_POINTER] = frame;
        for (Register(number), rule) in row.registers().filter(|(it, _)| (it.0 as usize) < REGISTERS) {
            let value = match rule {
                RegisterRule::Undefined => None,
                RegisterRule::Offset(offset) => snapshot.word(frame.wrapping_add_signed(*offset)),
                RegisterRule::ValOffset(offset) => Some(frame.wrapping_add_signed(*offset)),
                RegisterRule::Register(other) => registers.get(other.0 as usize).copied(),
                RegisterRule::Expression(place) => {
                    evaluate(place, Some(frame)).and_then(|it| snapshot.word(it))
                }
                RegisterRule::ValExpression(value) => evaluate(value, Some(frame)),
                _ => continue,
            };
            // A return address of 0 ends the walk.
            next[*number as usize] = value.unwrap_or(0);
        }
        let was_interrupted = self.entry.is_signal_trampoline();
        Some(Caller { registers: next, was_interrupted })
    }

    fn evaluate(
        &self,
        expression: &UnwindExpression<usize>,
        start: Option<u64>,
        snapshot: &Snapshot,
        registers: &Registers,
    ) -> Option<u64> {
        let mut evaluation = expression.get(&self.table).ok()?.evaluation(self.entry.cie().encoding());
        evaluation.set_max_iterations(1000);
        start.into_iter().for_each(|value| evaluation.set_initial_value(value));
        let mut step = evaluation.evaluate();
        loop {
            step = match step.ok()? {
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(*registers.get(register.0 as usize)?))
                }
                EvaluationResult::RequiresMemory { address, .. } => {
                    evaluation.resume_with_memory(Value::Generic(snapshot.word(address)?))
                }
                EvaluationResult::Complete => break,
                _ => return None,
            };
        }
        match evaluation.as_result().first()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }
}
