//! `rankle completions`: the script with which a shell completes rankle's options.

use std::io::{self, Write};
use std::process::ExitCode;

use rankle_text::output::Pipe;

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "rankle", &mut script);
    Pipe(io::stdout()).write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
