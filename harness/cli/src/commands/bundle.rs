//! `rankle bundle`: a record as one file to hand to someone else.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use rankle::{Bytes, CaseResult, Config, Record};
use rankle_bundle::Bundle;
use rankle_formats::output::{Pipe, printable};
use rankle_formats::tell;

#[derive(clap::Args)]
pub struct Args {
    /// A record's folder, or that of a run with one result
    record: PathBuf,
    /// The file to write; an issue tracker takes one that ends in .tar.gz
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// One more file that the program needs
    #[arg(long, value_name = "FILE")]
    add: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let output = &args.output;
    let bundle = Bundle::of(&find_record(&args.record)?, &args.add, &Config::load()?)?;
    if output.exists() && !is_bundle(output) {
        bail!("{output:?} is there already, and is no bundle");
    }
    let write = || {
        let folder = output.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
        let mut draft = tempfile::Builder::new()
            .permissions(std::fs::Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        bundle.write(io::BufWriter::new(&mut draft))?;
        anyhow::Ok(draft.persist(output)?.metadata()?.len())
    };
    let length = write().with_context(|| format!("cannot write {output:?}"))?;

    write!(Pipe(io::stdout()), "{}", bundle.summary())?;
    tell!(
        "\n{} has {}, with the case, the record and its logs",
        printable(&output.to_string_lossy()),
        Bytes(length).rounded()
    );
    for (path, length) in bundle.sources() {
        tell!("  with {} ({})", printable(&path.to_string_lossy()), Bytes(length as u64).rounded());
    }
    bundle.manifest.left_out.iter().for_each(|what| tell!("  without {}", printable(what)));
    Ok(ExitCode::SUCCESS)
}

fn is_bundle(path: &Path) -> bool {
    path.is_file() && std::fs::File::open(path).is_ok_and(|file| Bundle::read(file).is_ok())
}

/// The record that `path` is, is the `record.json` of, or has as its one result.
pub fn find_record(path: &Path) -> anyhow::Result<Record> {
    let folder = path.parent().filter(|_| path.ends_with(Record::FILE)).unwrap_or(path);
    let Ok(results) = std::fs::read_to_string(folder.join(rankle::CaseResult::FILE)) else {
        if !folder.join(Record::FILE).exists() {
            bail!("{path:?} is no record: a record is a folder with a record.json, which each result names");
        }
        return Ok(Record::load(folder)?);
    };
    let recorded = results.lines().filter_map(|line| serde_json::from_str::<CaseResult>(line).ok()?.record);
    // The run may have been moved, and its records are two folders down.
    let within = |record: PathBuf| Some(folder.join(record.parent()?.file_name()?).join(record.file_name()?));
    match &Vec::from_iter(recorded.filter_map(within))[..] {
        [only] => Ok(Record::load(only)?),
        [] => bail!("nothing ran in {path:?}"),
        all @ [.., last] => bail!("{path:?} is a run with {} records; name one, such as {last:?}", all.len()),
    }
}
