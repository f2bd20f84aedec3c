//! `rankle plog`: memory statistics and errors in CANN's logs.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use rankle_formats::plog::{Capacity, JobKind, MemoryRecord, OnRecord, Reference, Report, Summary};
use rankle_protocol::units::ByteUnits;
use rankle_text::output::Pipe;

const STANDARD_INPUT: &str = "-";
const REFERENCE: &str = "Reference usage";

#[derive(clap::Args)]
pub struct Args {
    /// Log files, or folders such as ~/ascend/log; - or none for standard input
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Compare with the logs of this good run; may be repeated
    #[arg(long, value_name = "PATH")]
    baseline: Vec<PathBuf>,
    /// The memory of each device, such as 64GiB; exit with 1 if a device's peak is above it
    #[arg(long, value_name = "SIZE")]
    capacity: Option<Capacity>,
    /// Print one JSON object per memory record, and then the summaries
    #[arg(long)]
    json: bool,
    /// training or inference [default: the larger figure of the two]
    #[arg(long, value_name = "KIND", help_heading = REFERENCE)]
    job: Option<JobKind>,
    /// HCCL communicators in a process
    #[arg(long, value_name = "N", default_value_t = Reference::default().communicators, help_heading = REFERENCE,
        value_parser = clap::value_parser!(u32).range(1..))]
    communicators: u32,
    /// HCCL links in a process
    #[arg(long, value_name = "N", default_value_t = Reference::default().links, help_heading = REFERENCE)]
    links: u32,
    /// Operators in the graph [default: single-operator mode]
    #[arg(long, value_name = "N", help_heading = REFERENCE)]
    graph_operators: Option<u32>,
    /// The job's HCCL_BUFFSIZE, in MiB [default: as logged, or else 200]
    #[arg(long, value_name = "N", help_heading = REFERENCE, value_parser = clap::value_parser!(u32).range(1..))]
    hccl_buffsize: Option<u32>,
}

pub fn run(mut args: Args) -> anyhow::Result<ExitCode> {
    if args.paths.is_empty() {
        ensure!(!io::IsTerminal::is_terminal(&io::stdin()), "name a log file or folder, or - to paste a log");
        args.paths.push(STANDARD_INPUT.into());
    }
    let inputs = || args.paths.iter().chain(&args.baseline);
    ensure!(
        inputs().filter(|path| is_standard_input(path)).count() < 2,
        "standard input can be read only once"
    );
    // A typo in the last path should not wait for gigabytes to be read.
    for path in inputs().filter(|path| !is_standard_input(path)) {
        path.metadata().with_context(|| format!("cannot read {path:?}"))?;
    }

    let out = &mut BufWriter::with_capacity(64 << 10, Pipe(io::stdout().lock()));
    let baseline = (!args.baseline.is_empty()).then(|| read(&args.baseline, &mut |_| ())).transpose()?;
    let mut written = Ok(());
    let run = read(&args.paths, &mut |record| {
        if args.json && written.is_ok() {
            written = write_record(out, record);
        }
    })?;
    written?;

    let reference = Reference {
        job: args.job,
        communicators: args.communicators,
        links: args.links,
        graph_operators: args.graph_operators,
        hccl_buffer: args.hccl_buffsize.map(|size| u64::from(size).mib()),
    };
    let report = Report { run: &run, baseline: baseline.as_ref(), reference, capacity: args.capacity };
    if args.json { report.write_json(out) } else { report.write_text(out) }?;
    out.flush()?;
    let fits = report.fits();
    ensure!(
        args.capacity.is_none() || !fits.is_empty(),
        "there is nothing to compare with --capacity: these logs have no statistics of a device's memory"
    );
    // The devices are sorted with the fullest first.
    let fits = fits.first().map_or(Some(true), |device| device.fits);
    let fits = fits.context("it is not known whether the run fits: some statistics could not be counted")?;
    Ok(ExitCode::from(u8::from(!fits)))
}

fn is_standard_input(path: &Path) -> bool {
    path == Path::new(STANDARD_INPUT)
}

fn read(paths: &[PathBuf], on_record: OnRecord) -> anyhow::Result<Summary> {
    let mut summary = Summary::default();
    for path in paths {
        if is_standard_input(path) {
            summary
                .add_stream("(standard input)", io::stdin().lock(), on_record)
                .context("cannot read standard input")?;
        } else {
            summary.add_path(path, on_record)?;
        }
    }
    Ok(summary)
}

fn write_record(out: &mut impl Write, record: &MemoryRecord) -> io::Result<()> {
    serde_json::to_writer(&mut *out, record)?;
    out.write_all(b"\n")
}
