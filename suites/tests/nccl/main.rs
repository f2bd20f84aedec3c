//! The suites that need a GPU, tested without one: `nccl::`, `rccl::` and `libcost::`.

mod bindings;
mod double;
mod expectations;
mod load_cost;

use rankle::Case;

fn case(label: &str) -> Case {
    rankle_suites::catalogue().into_iter().find(|case| case.label() == label).expect(label)
}
