//! The harness, on real jobs that fail, leak and hang on purpose.

mod bad_input;
mod catalogue;
mod checkers;
mod devices;
mod diagnosis;
mod images;
mod injection;
mod lifetime;
mod reproduce;
mod safety;
mod settings;
mod support;
mod survival;
mod verdicts;
