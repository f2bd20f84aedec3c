//! `rankle profiler`: the configuration of Ascend's service profiler.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use rankle_formats::profiler::{Check, Config};
use rankle_text::output::Pipe;
use rankle_text::tell;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say whether a configuration file works, with no CANN; exit with 1 if it does not
    Check {
        /// The JSON file that SERVICE_PROF_CONFIG_PATH is to name
        file: PathBuf,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Action::Check { file, json } = args.action;
    let check = Check::of_file(&file).with_context(|| format!("cannot read {file:?}"))?;
    let out = &mut Pipe(io::stdout().lock());
    if json { check.write_json(out) } else { check.write_text(out) }?;
    Ok(if check.works { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The settings that `rankle exec --profile` stands for, with or without a file.
pub fn profile_settings(file: Option<&Path>) -> anyhow::Result<Config> {
    let Some(file) = file else { return Ok(r#"{"enable": 1, "npu_memory_usage_freq": 10}"#.parse()?) };
    let (settings, warnings) =
        Config::read_with_warnings(file).with_context(|| format!("cannot use {file:?}"))?;
    warnings.iter().for_each(|warning| tell!("warning: {warning}"));
    Ok(settings)
}
