//! The calls that are compiled in, which the build script gathers from the stacks' folders.
//!
//! A line of a `calls.rs` is all that a new call needs: the name of its constant, its symbol, its kind, its result and
//! its arguments. `inject` exports these calls, and forwards their arguments as machine words. So every argument and
//! result must be an integer, a pointer, or a struct that is passed in memory.
//!
//! A `standard_calls.rs` has the rest of a standard, in the order of their names and without constants.

#![allow(long_running_const_eval)]

use super::Call;
use super::signature::{Signature, Source};

/// The signatures of the lines, for the folder that `STACK` names.
macro_rules! signatures {
    ($($properties:tt { $($name:literal $kind:expr, $returns:ident [$($arg:expr),*];)+ })+) => {{
        #[allow(unused_imports)]
        use $crate::call::signature::{Arg::*, Found::*, Kind::*, Property::*, *};
        &[$($(Signature {
            stack: STACK,
            is_mpi: matches!(STACK.as_bytes(), b"mpi"),
            properties: &$properties,
            ..Signature::new($name, $kind, Returns::$returns, &[$($arg),*])
        },)+)+]
    }};
}

/// The same as `CALLS`, with a constant of [`Call`] for each line. `FIRST` is the place of the first.
macro_rules! calls {
    ($($properties:tt { $($constant:ident $name:literal $kind:expr, $returns:ident [$($arg:expr),*];)+ })+) => {
        #[allow(clippy::enum_variant_names, reason = "they are the names of the constants")]
        enum Place {
            $($($constant,)+)+
        }

        #[allow(non_upper_case_globals)]
        impl super::Call {
            $($(
                #[doc = concat!("`", $name, "`.")]
                pub const $constant: Self = Self(FIRST + Place::$constant as usize);
            )+)+
        }

        pub const CALLS: &[super::Signature] =
            signatures! { $($properties { $($name $kind, $returns [$($arg),*];)+ })+ };
    };
}

// A module for each folder, and the lists of their tables: `DESCRIBED` and `STANDARD`.
include!(concat!(env!("OUT_DIR"), "/calls.rs"));

const fn count(tables: &[&[Signature]]) -> usize {
    match tables {
        [] => 0,
        [first, rest @ ..] => first.len() + count(rest),
    }
}

const DESCRIBED_COUNT: usize = count(DESCRIBED);
pub const COUNT: usize = DESCRIBED_COUNT + count(STANDARD);

/// All of them, with the described ones first.
pub static SIGNATURES: [Signature; COUNT] = {
    let (mut all, mut index, mut table) = ([DESCRIBED[0][0]; COUNT], 0, 0_usize);
    while index < COUNT {
        let (mut lines, source) = match table.checked_sub(DESCRIBED.len()) {
            None => (DESCRIBED[table], Source::Table),
            Some(table) => (STANDARD[table], Source::Header),
        };
        while let [line, rest @ ..] = lines {
            all[index] = Signature { index: index as u16, source, ..*line };
            (lines, index) = (rest, index + 1);
        }
        table += 1;
    }
    all
};

/// The length of each of the `STANDARD` tables, so that the program needs no second copy of them.
const STANDARD_LENGTHS: [usize; STANDARD.len()] = {
    let (mut lengths, mut table) = ([0; STANDARD.len()], 0);
    while table < lengths.len() {
        lengths[table] = STANDARD[table].len();
        table += 1;
    }
    lengths
};

pub fn described(name: &str) -> Option<Call> {
    SIGNATURES[..DESCRIBED_COUNT].iter().position(|call| call.name == name).map(Call)
}

pub fn standard(name: &str) -> Option<Call> {
    let mut rest = &SIGNATURES[DESCRIBED_COUNT..];
    STANDARD_LENGTHS.into_iter().find_map(|length| {
        let table = rest.split_off(..length)?;
        Some(Call(table[table.binary_search_by_key(&name, |call| call.name).ok()?].index.into()))
    })
}
