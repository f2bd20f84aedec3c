//! `rankle bundle`: a record as one file to hand to someone else.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use rankle::{Bytes, Config};
use rankle_bundle::Bundle;
use rankle_text::output::{Pipe, printable};
use rankle_text::tell;

use crate::find_record::find_record;
use crate::output_file::Kind;

const BUNDLE: Kind = Kind { name: "bundle", recognizes: |file| Bundle::read(file).is_ok() };

#[derive(clap::Args)]
pub struct Args {
    /// A record's folder, or that of a run with one result
    record: PathBuf,
    /// The file to write; an issue tracker takes one that ends in .tar.gz
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Add a file or folder that the program needs, even if it is private; may be repeated
    #[arg(long, value_name = "PATH")]
    add: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let output = &args.output;
    let bundle = Bundle::of(&find_record(&args.record)?, &args.add, &Config::load()?)?;
    let mut bytes = Vec::new();
    bundle.write(&mut bytes)?;
    BUNDLE.write(output, &bytes)?;

    write!(Pipe(io::stdout()), "{}", bundle.summary())?;
    tell!(
        "\n{} has {}, with the case, the record and its logs",
        printable(&output.to_string_lossy()),
        Bytes(bytes.len() as u64).rounded()
    );
    for (path, length) in bundle.sources() {
        tell!("  with {} ({})", printable(&path.to_string_lossy()), Bytes(length as u64).rounded());
    }
    bundle.manifest.left_out.iter().for_each(|what| tell!("  without {}", printable(what)));
    Ok(ExitCode::SUCCESS)
}
