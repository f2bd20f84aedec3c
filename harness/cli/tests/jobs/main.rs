//! The harness, on real jobs that fail, leak and hang on purpose.

mod bad_input;
mod catalogue;
mod checkers;
mod devices;
mod injection;
mod lifetime;
mod support;
mod verdicts;
