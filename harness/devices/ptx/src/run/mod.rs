//! Running a launch.

mod launch;
mod machine;
mod meet;
mod paths;
pub(crate) mod spaces;
mod spin;
mod warp;

pub use launch::{Launch, Shape};
pub(crate) use machine::{Machine, Position};
