//! `rankle bundle`: a record as one file to hand to someone else.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::bail;
use rankle::{Bytes, CaseResult, Config, Record};
use rankle_bundle::Bundle;
use rankle_text::output::{Pipe, printable};
use rankle_text::tell;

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

/// Loads the record that `path` names: its folder, its `record.json`, or a run with a single result.
pub fn find_record(path: &Path) -> anyhow::Result<Record> {
    let folder = path.parent().filter(|_| path.ends_with(Record::FILE)).unwrap_or(path);
    let Ok(results) = File::open(folder.join(CaseResult::FILE)) else {
        if !folder.join(Record::FILE).exists() {
            bail!(
                "{path:?} is not a record: a record is a folder with a record.json, which each result names"
            );
        }
        return Ok(Record::load(folder)?);
    };
    let lines = BufReader::new(results).split(b'\n').map_while(Result::ok);
    let recorded = lines.filter_map(|line| serde_json::from_slice::<CaseResult>(&line).ok()?.record);
    // The run may have been moved, and its records are two folders down.
    let within = |record: PathBuf| Some(folder.join(record.parent()?.file_name()?).join(record.file_name()?));
    match &Vec::from_iter(recorded.filter_map(within))[..] {
        [only] => Ok(Record::load(only)?),
        [] => bail!("nothing ran in {path:?}"),
        all @ [.., last] => bail!("{path:?} is a run with {} records; name one, such as {last:?}", all.len()),
    }
}
