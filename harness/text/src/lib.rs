//! Reading text however it was saved, and writing it safely to terminals and pipes.

#![warn(missing_docs)]

pub mod input;
pub mod output;
