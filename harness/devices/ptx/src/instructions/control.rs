//! Branches, calls and ends.

use rankle_device_model::KernelFaultKind;
use rankle_kernels::{Direction, Fault};

use super::system_calls;
use crate::decode::{Decoded, Instruction, Passed, Unknown};
use crate::op::{Action, Call, Kind, LANES, Mask, Op, Trend};
use crate::syntax::{Argument, Type};

pub fn decode(opcode: &str, it: &mut Instruction) -> Decoded {
    // `.uni` promises that the lanes agree, which the interpreter sees for itself.
    it.flag("uni");
    match (opcode, it.arguments) {
        ("bra", &[Argument::Name(label, 0)]) => {
            let jump = it.function.jump(label);
            it.emit(jump, &[], &[])
        }
        ("brx", [index, Argument::Name(targets, 0)]) if it.flag("idx") => indexed_branch(it, index, targets),
        ("call", [Argument::List(results), callee, rest @ ..]) => call(it, results, callee, rest),
        ("call", [callee, rest @ ..]) => call(it, &[], callee, rest),
        ("ret", []) => {
            it.function.push_return(it.guard);
            Ok(())
        }
        ("exit", []) => it.emit(Kind::Exit, &[], &[]),
        ("trap" | "brkpt", []) => {
            let trap: Action =
                Box::new(|_, _| Err(Fault::new(KernelFaultKind::Trap, "ran a trap instruction")));
            it.compute(trap, Trend::Other, &[], &[])
        }
        // A sleep may be as short as zero.
        ("nanosleep", [_]) => it.take_type().map(drop),
        // A kernel starts only when the one before it in its stream has ended.
        ("griddepcontrol", []) => it.one_of(&["wait", "launch_dependents"]).map(drop).ok_or(Unknown::Form),
        _ => Err(Unknown::Form),
    }
}

/// Becomes a test and a branch for each target.
fn indexed_branch(it: &mut Instruction, index: &Argument, targets: &str) -> Decoded {
    let index = it.function.source(index, Type::B32)?;
    for (number, label) in (0..).zip(it.function.branch_targets(targets)?) {
        let test: Action = Box::new(move |machine, op| {
            let indices = machine.registers.values(op.sources[0]);
            let equal: Mask =
                (0..LANES).filter(|&lane| indices[lane] as u32 == number).map(|lane| 1 << lane).sum();
            machine.set_predicate(op.results[0], equal & machine.registers.predicate(op.sources[1]));
            Ok(())
        });
        let (guard, jump) = (it.function.new_predicate(), it.function.jump(label));
        it.function.push(Op::new(Kind::Compute(test, Trend::Other), &[guard], &[index, it.guard]));
        it.function.push(Op { guard, ..Op::new(jump, &[], &[]) });
    }
    Ok(())
}

/// After the arguments, an indirect call names its prototype.
fn call(it: &mut Instruction, results: &[Argument], callee: &Argument, rest: &[Argument]) -> Decoded {
    let arguments = if let [Argument::List(arguments), ..] = rest { &arguments[..] } else { &[] };
    let (arguments, results) = (it.function.passed(arguments)?, it.function.passed(results)?);
    let call = Call { arguments: Passed::places(&arguments), results: Passed::places(&results) };
    it.function.transfer(&arguments, Direction::Write, it.guard);
    if let Argument::Name(name, 0) = callee
        && let Some(action) = system_calls::named(name, &call)
    {
        it.compute(action, Trend::Unpredictable, &[], &[])?;
    } else {
        let address = it.function.source(callee, Type::B64)?;
        it.emit(Kind::Call(Box::new(call)), &[], &[address])?;
    }
    it.function.transfer(&results, Direction::Read, it.guard);
    Ok(())
}
