//! Running the waves of a launch.

mod access;
mod across_lanes;
mod code;
mod registers;
mod spaces;
mod spin;
mod vector;
mod wave;

pub use access::SWIZZLED;
pub use code::Code;
pub use registers::Registers;
pub use spaces::read_global;
pub use vector::Workspace;
pub use wave::{Wave, WaveTurn};
