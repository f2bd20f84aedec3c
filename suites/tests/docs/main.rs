//! The manual, checked against the code and against itself.

mod case_files;
mod links;
mod stack_files;
