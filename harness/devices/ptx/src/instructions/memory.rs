//! Loads, stores, fences and addresses.
//!
//! Every load acquires and every store releases, so the modifiers for ordering and caching change nothing.

use std::sync::atomic::{Ordering, fence as host_fence};

use rankle_kernels::access::{self, Words};
use rankle_kernels::{Direction, Extent};

use crate::decode::{Decoded, Instruction, Unknown};
use crate::op::{Action, LANES, Mask, Operand, Trend, lanes_of};
use crate::run::spaces::{Addressing, LOCAL, PARAMETERS, SHARED, window_of};
use crate::syntax::{Argument, Int, Space, Type};

pub const SCOPES: &[&str] = &["cta", "cluster", "gpu", "sys"];

/// Makes the action for `$count` elements of `$bytes` bytes, so that the compiler can unroll its loops.
macro_rules! sized {
    ($action:ident, $bytes:expr, $count:expr, $arguments:tt) => {
        sized!($action, ($bytes, $count), $arguments; 1 1, 1 2, 1 4, 2 1, 2 2, 2 4, 4 1, 4 2, 4 4, 8 1, 8 2, 8 4)
    };
    ($action:ident, $size:expr, $arguments:tt; $($bytes:literal $count:literal),+) => {
        match $size {
            $(($bytes, $count) => $action::<$bytes, $count> $arguments,)+
            _ => return Err(Unknown::Form),
        }
    };
}

/// What loads and stores have in common.
struct Transfer<'i, 'a> {
    element: Type,
    elements: &'i [Argument<'a>],
    base: Operand,
    addressing: Addressing,
    /// Whether it is meant to see, or to be seen by, another thread that runs meanwhile.
    synchronises: bool,
}

impl<'i, 'a> Transfer<'i, 'a> {
    fn take(it: &mut Instruction<'i, 'a, '_>, data: &'i Argument<'a>, address: &Argument) -> Decoded<Self> {
        let is_cache_hint = |word: &str| {
            ["weak", "mmio", "nc", "ca", "cg", "cs", "lu", "wb", "wt"].contains(&word)
                || word.starts_with("L1::")
                || word.starts_with("L2::")
        };
        let (space, element) = (it.take(Space::named), it.take_type()?);
        let count = it.one_of(&["v2", "v4"]).map_or(1, |vector| if vector == "v2" { 2 } else { 4 });
        let synchronises = it.one_of(&["volatile", "relaxed", "acquire", "release", "cv"]).is_some();
        it.one_of(SCOPES);
        while it.take(|word| is_cache_hint(word).then_some(())).is_some() {}
        let elements =
            if let Argument::List(elements) = data { elements } else { std::slice::from_ref(data) };
        it.require(elements.len() == count)?;
        let (base, addressing) = it.function.address(address, space)?;
        Ok(Self { element, elements, base, addressing, synchronises })
    }
}

pub fn load(it: &mut Instruction) -> Decoded {
    let [data, address] = it.exactly()?;
    let Transfer { element, elements, base, addressing, synchronises } = Transfer::take(it, data, address)?;
    let action = sized!(loading, element.bytes(), elements.len(), (addressing, element.int(), synchronises));
    let results: Vec<_> =
        elements.iter().map(|result| it.function.result(result, element)).collect::<Decoded<_>>()?;
    it.compute(action, Trend::Other, &results, &[base])
}

pub fn store(it: &mut Instruction) -> Decoded {
    let [address, data] = it.exactly()?;
    let Transfer { element, elements, base, addressing, .. } = Transfer::take(it, data, address)?;
    let action = sized!(storing, element.bytes(), elements.len(), (addressing));
    let values = elements.iter().map(|source| it.function.source(source, element));
    let sources: Vec<_> = [Ok(base)].into_iter().chain(values).collect::<Decoded<_>>()?;
    it.compute(action, Trend::Unpredictable, &[], &sources)
}

fn loading<const BYTES: usize, const COUNT: usize>(addressing: Addressing, int: Int, polls: bool) -> Action {
    Box::new(move |machine, op| {
        let bases = machine.registers.values(op.sources[0]);
        let (mut loaded, mut recent, mut digest) = ([[0; LANES]; COUNT], Extent::default(), 0_u64);
        // The highest lane comes first; `access` says why.
        for lane in lanes_of(machine.active.reverse_bits()).map(|lane| LANES - 1 - lane) {
            let address = addressing.generic(bases[lane]);
            let place = machine.spaces.locate(&mut recent, lane, address, BYTES * COUNT, Direction::Read)?;
            // SAFETY: `locate` has checked the place.
            let words = unsafe { access::load(place, BYTES * COUNT) };
            digest = words.iter().fold(digest, |digest, &word| digest.wrapping_add(word));
            for (index, values) in loaded.iter_mut().enumerate() {
                values[lane] = int.extend(words[index * BYTES / 8] >> (index * BYTES % 8 * 8));
            }
        }
        if polls {
            machine.polling.polled(std::ptr::from_ref(op) as u64, bases[machine.first_lane()], digest);
        }
        for (&result, values) in op.results.iter().zip(&loaded) {
            machine.set_values(result, values);
        }
        Ok(())
    })
}

fn storing<const BYTES: usize, const COUNT: usize>(addressing: Addressing) -> Action {
    Box::new(move |machine, op| {
        let bases = machine.registers.values(op.sources[0]);
        let sources: [_; COUNT] =
            std::array::from_fn(|index| machine.registers.values(op.sources[1 + index]));
        let mut recent = Extent::default();
        for lane in lanes_of(machine.active) {
            let mut words = Words::default();
            for (index, values) in sources.iter().enumerate() {
                words[index * BYTES / 8] |=
                    (values[lane] & u64::MAX >> (64 - 8 * BYTES)) << (index * BYTES % 8 * 8);
            }
            let address = addressing.generic(bases[lane]);
            let place = machine.spaces.locate(&mut recent, lane, address, BYTES * COUNT, Direction::Write)?;
            // SAFETY: `locate` has checked the place.
            unsafe { access::store(place, BYTES * COUNT, words) };
        }
        if recent.bytes > 0 && window_of(recent.start) == 0 {
            machine.polling.stored();
        }
        Ok(())
    })
}

pub fn fence(it: &mut Instruction) -> Decoded {
    it.one_of(&["sc", "acq_rel", "acquire", "release"]);
    let is_known = it.one_of(SCOPES).is_some() || it.flag("gl") || it.flag("proxy") && it.flag("alias");
    it.require(is_known)?;
    let action: Action = Box::new(|_, _| {
        host_fence(Ordering::SeqCst);
        Ok(())
    });
    it.compute(action, Trend::Other, &[], &[])
}

pub fn prefetch(it: &mut Instruction) -> Decoded {
    while it.take(|_| Some(())).is_some() {}
    Ok(())
}

/// Addresses in the local and parameter spaces are generic ones already, as global ones are.
pub fn convert_address(it: &mut Instruction) -> Decoded {
    let (from_generic, space) = (it.flag("to"), it.take(Space::named).ok_or(Unknown::Form)?);
    let (of, addressing) = (it.take_type()?, Addressing::new(Some(space), 0));
    it.require(of.bits == 64)?;
    if from_generic && space == Space::Shared {
        it.scalar(of, |[address]| address.wrapping_sub(SHARED))
    } else {
        it.lanewise(of, Trend::Other, move |[address]| addressing.generic(address))
    }
}

pub fn is_in_space(it: &mut Instruction) -> Decoded {
    // The window of the parameters counts as part of the global one.
    let windows: &[u64] =
        match it.one_of(&["global", "shared", "shared::cta", "local", "param"]).ok_or(Unknown::Form)? {
            "global" => &[0, PARAMETERS],
            "local" => &[LOCAL],
            "param" => &[PARAMETERS],
            _ => &[SHARED],
        };
    let [result, address] = it.exactly()?;
    let (result, address) =
        (it.function.result(result, Type::PREDICATE)?, it.function.source(address, Type::B64)?);
    let action: Action = Box::new(move |machine, op| {
        let addresses = machine.registers.values(op.sources[0]);
        let inside: Mask = (0..LANES)
            .filter(|&lane| windows.contains(&window_of(addresses[lane])))
            .map(|lane| 1 << lane)
            .sum();
        machine.set_predicate(op.results[0], inside);
        Ok(())
    });
    it.compute(action, Trend::Other, &[result], &[address])
}
