//! Instructions that the lanes of a warp, or the warps of a block, run together.

use super::atomic::integer_operation;
use crate::decode::{Decoded, Instruction, Unknown};
use crate::op::{Action, BarrierUse, Finish, Gathered, Kind, LANES, Mask, Meeting, Operand, Trend, lanes_of};
use crate::syntax::{Argument, Type};

fn meet(it: &mut Instruction, finish: Box<Finish>, results: &[Operand], sources: &[Operand]) -> Decoded {
    it.emit(Kind::Meet(Box::new(Meeting { barrier: None, finish })), results, sources)
}

/// Gives all lanes the same result, which is a value or a predicate.
fn same_for_all(result: impl Fn(&Gathered) -> u64 + Send + Sync + 'static) -> Box<Finish> {
    Box::new(move |machine, op, gathered| {
        let result = result(gathered);
        machine.set_values(op.results[0], &[result; LANES]);
        machine.set_predicate(op.results[0], if result == 0 { 0 } else { Mask::MAX });
    })
}

pub fn barrier(it: &mut Instruction) -> Decoded {
    if it.flag("warp") {
        let [members] = it.exactly()?;
        let (members, syncs) = (it.function.source(members, Type::B32)?, it.flag("sync"));
        it.require(syncs)?;
        return meet(it, Box::new(|_, _, _| {}), &[], &[members]);
    }
    it.flag("cta");
    it.flag("aligned");
    let kind = it.one_of(&["sync", "arrive", "red"]).ok_or(Unknown::Form)?;
    let (finish, result, barrier, predicate): (Box<Finish>, _, _, _) = match it.arguments {
        [result, barrier @ .., predicate] if kind == "red" => {
            let finish = match it.one_of(&["popc", "and", "or"]).ok_or(Unknown::Form)? {
                "popc" => same_for_all(|all| all.votes.yes.into()),
                "and" => same_for_all(|all| u64::from(all.votes.no == 0)),
                _ => same_for_all(|all| u64::from(all.votes.yes > 0)),
            };
            let of = it.take_type()?;
            (finish, it.function.result(result, of)?, barrier, it.function.predicate(predicate)?)
        }
        barrier => (Box::new(|_, _, _| {}), Operand::None, barrier, Operand::None),
    };
    let (number, threads) = match barrier {
        [number] => (number, Operand::None),
        [number, threads] => (number, it.function.source(threads, Type::B32)?),
        _ => return Err(Unknown::Form),
    };
    let sources = [Operand::None, predicate, it.function.source(number, Type::B32)?, threads];
    let barrier = Some(if kind == "arrive" { BarrierUse::Arrive } else { BarrierUse::Wait });
    it.emit(Kind::Meet(Box::new(Meeting { barrier, finish })), &[result], &sources)
}

/// Decodes `result, contribution, members`, with `.sync`.
fn exchange(it: &mut Instruction, to: Type, from: Type, finish: Box<Finish>) -> Decoded {
    let ([result, contribution, members], syncs) = (it.exactly()?, it.flag("sync"));
    it.require(syncs)?;
    let sources = [it.function.source(members, Type::B32)?, it.function.source(contribution, from)?];
    let results = result_and_predicate(it, result, to)?;
    meet(it, finish, &results, &sources)
}

/// Decodes `d` or `d|p`.
fn result_and_predicate(it: &mut Instruction, results: &Argument, of: Type) -> Decoded<[Operand; 2]> {
    Ok(match *results {
        Argument::Pair(value, predicate) => [
            it.function.result(&Argument::Name(value, 0), of)?,
            it.function.result(&Argument::Name(predicate, 0), Type::PREDICATE)?,
        ],
        _ => [it.function.result(results, of)?, Operand::None],
    })
}

pub fn vote(it: &mut Instruction) -> Decoded {
    let finish = match it.one_of(&["all", "any", "uni", "ballot"]).ok_or(Unknown::Form)? {
        "all" => same_for_all(|all| u64::from(all.holds == all.lanes)),
        "any" => same_for_all(|all| u64::from(all.holds != 0)),
        "uni" => same_for_all(|all| u64::from(all.holds == 0 || all.holds == all.lanes)),
        _ => same_for_all(|all| all.holds.into()),
    };
    let to = it.take_type()?;
    exchange(it, to, Type::PREDICATE, finish)
}

pub fn reduce(it: &mut Instruction) -> Decoded {
    let of = it.take_type()?;
    it.require(of.format().is_none())?;
    let operation = integer_operation(it, of)?;
    let reduced = move |all: &Gathered| {
        lanes_of(all.lanes).map(|lane| all.values[lane]).reduce(|a, b| operation(a, b, 0)).unwrap_or(0)
    };
    exchange(it, of, of, same_for_all(reduced))
}

pub fn match_values(it: &mut Instruction) -> Decoded {
    let of = it.take_type()?;
    if it.one_of(&["any", "all"]).ok_or(Unknown::Form)? == "all" {
        let finish: Box<Finish> = Box::new(move |machine, op, all| {
            let value = |lane: usize| of.int().rank(all.values[lane]);
            let agree = lanes_of(all.lanes).all(|lane| value(lane) == value(machine.first_lane()));
            let lanes = if agree { all.lanes } else { 0 };
            machine.set_values(op.results[0], &[lanes.into(); LANES]);
            machine.set_predicate(op.results[1], lanes);
        });
        return exchange(it, Type::B32, of, finish);
    }
    let finish: Box<Finish> = Box::new(move |machine, op, all| {
        let value = |lane: usize| of.int().rank(all.values[lane]);
        let equals = |lane| {
            lanes_of(all.lanes).filter(|&other| value(other) == value(lane)).map(|other| 1 << other).sum()
        };
        machine.set_values(op.results[0], &machine.for_active_lanes(equals));
    });
    exchange(it, Type::B32, of, finish)
}

pub fn shuffle(it: &mut Instruction) -> Decoded {
    let ([results, value, distance, bounds, members], of) = (it.exactly()?, it.take_type()?);
    let (mode, syncs) = (it.one_of(&["up", "down", "bfly", "idx"]).ok_or(Unknown::Form)?, it.flag("sync"));
    it.require(syncs)?;
    let results = result_and_predicate(it, results, of)?;
    let sources = [members, value, distance, bounds].map(|source| it.function.source(source, of));
    let sources: Vec<_> = sources.into_iter().collect::<Decoded<_>>()?;

    let finish: Box<Finish> = Box::new(move |machine, op, all| {
        let [distances, bounds] = [2, 3].map(|index| machine.registers.values(op.sources[index]));
        let (mut values, mut valid) = (all.values, 0);
        for lane in lanes_of(machine.active) {
            if let Some(source) =
                source_lane(mode, lane as i64, distances[lane] as i64 & 31, bounds[lane] as i64)
            {
                values[lane] = all.values[source];
                valid |= 1 << lane;
            }
        }
        machine.set_values(op.results[0], &values);
        machine.set_predicate(op.results[1], valid);
    });
    meet(it, finish, &results, &sources)
}

/// The lane that `lane` reads, unless that is outside its segment of the warp.
fn source_lane(mode: &str, lane: i64, distance: i64, bounds: i64) -> Option<usize> {
    let segment = bounds >> 8 & 31;
    let bound = lane & segment | bounds & 31 & !segment;
    let source = match mode {
        "up" => lane - distance,
        "down" => lane + distance,
        "bfly" => lane ^ distance,
        _ => lane & segment | distance & !segment,
    };
    (if mode == "up" { source >= bound } else { source <= bound }).then_some(source as usize)
}

pub fn active_mask(it: &mut Instruction) -> Decoded {
    let of = it.take_type()?;
    let (result, []) = it.operands(of)?;
    let action: Action = Box::new(|machine, op| {
        machine.set_values(op.results[0], &[machine.active.into(); LANES]);
        Ok(())
    });
    it.compute(action, Trend::Other, &[result], &[])
}
