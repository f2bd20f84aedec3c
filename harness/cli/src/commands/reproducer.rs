//! `rankle reproducer`: a record as plain sources and a script that need no rankle.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use rankle::Config;
use rankle_reproducer::Reproducer;
use rankle_text::output::printable;
use rankle_text::tell;

use crate::recorded::Recorded;

#[derive(clap::Args)]
pub struct Args {
    /// A record's folder, that of a run with one result, or a bundle
    #[arg(value_name = "RECORD")]
    record: PathBuf,
    /// The folder to write the sources, run.sh and README.md to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Add a file or folder that the program needs, even if it is private; may be repeated
    #[arg(long, value_name = "PATH")]
    add: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (record, output) = (&args.record, &args.output);
    let is_folder = record.is_dir() || record.ends_with(rankle::Record::FILE);
    ensure!(is_folder || args.add.is_empty(), "--add takes a record's folder, and {record:?} is not one");
    let bundle = Recorded::open_to_share(record, &args.add, &Config::load()?)?
        .with_context(|| format!("{record:?} is not a record or a bundle"))?;
    let reproducer = Reproducer::of(&bundle)?;
    reproducer.write(output)?;

    for file in reproducer.files() {
        tell!("wrote {}", printable(&output.join(file).to_string_lossy()));
    }
    reproducer.limits.iter().for_each(|limit| tell!("note: {}", printable(limit)));
    Ok(ExitCode::SUCCESS)
}
