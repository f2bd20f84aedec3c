//! `rankle header`: `rankle.h`, for a program that its user compiles.

use std::io::{self, Write};
use std::process::ExitCode;

use rankle_text::output::Pipe;

pub fn run() -> anyhow::Result<ExitCode> {
    Pipe(io::stdout()).write_all(rankle_marks::C_HEADER.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
