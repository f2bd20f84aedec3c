//! `rankle libcost`: the device memory that loading a library takes.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use rankle_formats::libcost::{Arch, Library, Options, Report};
use rankle_formats::output::Pipe;
use rankle_protocol::units::Bytes;

#[derive(clap::Args)]
pub struct Args {
    /// A CUDA or HIP shared library, executable, object file or fat binary
    library: PathBuf,
    /// Compare with this earlier build
    #[arg(long, value_name = "LIBRARY")]
    baseline: Option<PathBuf>,
    /// Exit with 1 if the estimate for an architecture is above this size, such as 200MiB
    #[arg(long, value_name = "SIZE")]
    budget: Option<Bytes>,
    /// Report on a device of this architecture only, such as sm_90 or gfx90a; may be repeated
    #[arg(long, value_delimiter = ',')]
    arch: Vec<Arch>,
    /// How many of the largest kernel families to list
    #[arg(long, value_name = "N", default_value_t = 10)]
    families: usize,
    /// Print one JSON object per architecture
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let library = open(&args.library)?;
    let mut options = Options::default();
    options.architectures = args.arch;
    options.baseline = args.baseline.as_deref().map(open).transpose()?;
    options.budget = args.budget;
    options.families = args.families;
    let report = Report::new(&library, &options)?;
    let out = &mut Pipe(io::stdout().lock());
    if args.json {
        report.write_json(out)?;
    } else {
        report.write_text(out)?;
    }
    Ok(ExitCode::from(u8::from(report.over_budget())))
}

fn open(path: &Path) -> anyhow::Result<Library> {
    Library::open(path).with_context(|| format!("cannot read {path:?}"))
}
