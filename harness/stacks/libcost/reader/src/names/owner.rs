//! Finds the user's code in an instance of a library's template.
//!
//! Most kernels of a library that is built on Thrust have names such as
//! `cub::static_kernel<policy, long, op_wrapper<mine::hash_rows, iterator<mine::row>>>`. The part that
//! the user can act on is `mine::hash_rows`.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::syntax::Name;

/// Libraries that a project can wrap in a namespace of its own, as in `at_cuda_detail::cub`.
const WRAPPABLE_LIBRARIES: [&str; 4] = ["cub", "thrust", "hipcub", "rocprim"];
const OTHER_LIBRARIES: [&str; 10] =
    ["cuda", "hip", "std", "__gnu_cxx", "cooperative_groups", "cuco", "rmm", "Kokkos", "RAJA", "camp"];

/// Library templates whose arguments are the types of data.
const DATA_TEMPLATES: [&str; 17] = [
    "device_ptr",
    "device_reference",
    "pointer",
    "span",
    "pair",
    "KeyValuePair",
    "ScanTileState",
    "ReduceByKeyScanTileState",
    "InputValue",
    "constant_iterator",
    "counting_iterator",
    "plus",
    "minimum",
    "maximum",
    "less",
    "greater",
    "equal_to",
];

/// The part that a type plays in an instance. The earliest says most about what the kernel does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Operation,
    InIterator,
    Data,
    /// Tuning policies repeat other arguments, in an order that changes between releases.
    InPolicy,
}

/// The user's functor or type that `function` is charged to. `None` if the function is the user's
/// own, or has nothing of theirs in its arguments.
pub(super) fn of<'n, 'a>(function: &'n Name<'a>) -> Option<&'n Name<'a>> {
    if !is_library(function.segments.iter().map(|segment| segment.identifier)) {
        return None;
    }
    let mut found = Vec::new();
    collect(function, Role::Operation, &mut found);
    // A type that is pointed to in one place is data wherever it stands.
    let path = |name: &Name<'a>| Vec::from_iter(name.segments.iter().map(|segment| segment.identifier));
    let data: HashSet<_> =
        found.iter().filter(|(role, _)| *role == Role::Data).map(|(_, it)| path(it)).collect();
    let rank = |(role, name): &(Role, &Name<'a>)| if data.contains(&path(name)) { Role::Data } else { *role };
    found.into_iter().min_by_key(rank).map(|(_, name)| name)
}

fn collect<'n, 'a>(template: &'n Name<'a>, outer: Role, found: &mut Vec<(Role, &'n Name<'a>)>) {
    for segment in &template.segments {
        for (index, argument) in segment.arguments.iter().flatten().enumerate() {
            // `cuda::proclaim_return_type` puts the type of the result before the functor.
            let is_result = index == 0 && segment.identifier == "__return_type_wrapper";
            let role = if is_policy(argument) && !is_users(argument) {
                Role::InPolicy
            } else if argument.is_pointed_to || is_result || DATA_TEMPLATES.contains(&segment.identifier) {
                Role::Data
            } else if is_iterator(argument) {
                Role::InIterator
            } else {
                Role::Operation
            };
            if is_users(argument) {
                found.push((role.max(outer), argument));
            } else {
                collect(argument, role.max(outer), found);
            }
        }
    }
}

fn is_iterator(name: &Name<'_>) -> bool {
    let last = name.segments.last().map_or("", |last| last.identifier);
    last.contains("iterator") || last.contains("Iterator") || last == "__wrap_iter"
}

pub(super) fn is_policy(name: &Name<'_>) -> bool {
    let marks = ["policy", "Policy", "config", "Config"];
    name.segments.iter().any(|segment| marks.iter().any(|mark| segment.identifier.contains(mark)))
}

/// Whether the name is neither a library's, nor the language's or the compiler's.
pub(super) fn is_users(name: &Name<'_>) -> bool {
    static BUILT_IN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x-u)^(?:
            void|bool|true|false|nullptr|signed|unsigned|const|volatile|auto|decltype|sizeof|half|w?char[0-9]*_t
            | (?:u?(?:char|short|int|long|longlong)|float|double)(?:[1-4](?:_[0-9]+a)?)?
            | dim3|HIP_vector_type|hip_bfloat16|__\w*|_Float\w*
        )$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    name.segments.first().is_some_and(|first| !BUILT_IN.is_match(first.identifier))
        && !is_library(name.segments.iter().map(|segment| segment.identifier))
}

/// Whether a family's name is in CUB, Thrust or the like.
pub fn is_in_template_library(family: &str) -> bool {
    is_library(family.split('<').next().unwrap_or_default().split("::"))
}

fn is_library<'a>(mut path: impl Iterator<Item = &'a str>) -> bool {
    match [path.next(), path.next(), path.next()] {
        [Some(first), Some(second), third] => {
            OTHER_LIBRARIES.contains(&first)
                || WRAPPABLE_LIBRARIES.contains(&first)
                || WRAPPABLE_LIBRARIES.contains(&second) && third.is_some()
        }
        _ => false,
    }
}
