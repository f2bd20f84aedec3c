//! The harness, on real jobs that fail, leak and hang on purpose.

mod allocations;
mod bad_input;
mod building;
mod calibration;
mod catalogue;
mod checkers;
mod cray;
mod devices;
mod diagnosis;
mod images;
mod injection;
mod judging;
mod lifetime;
mod marks;
mod npus;
mod output;
mod readiness;
mod real_gpus;
mod record_size;
mod reproduce;
mod safety;
mod settings;
mod support;
mod survival;
mod user_stacks;
mod verdicts;
