//! What harness and ranks write for each other, and read back.

mod declarations;
mod events;
mod fault_spec;
mod history;
mod journal;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
