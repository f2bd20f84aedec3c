//! `rankle calibrate`: where a virtual device differs from a real one.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use rankle::{Device, DeviceKind, Error, Evidence, Runner};
use rankle_protocol::names::UnknownName;
use rankle_text::output::Pipe;
use rankle_text::tell;

use crate::calibration::Row;
use crate::calibration::cases::{self, Planned};
use crate::calibration::checks::{Checks, Probe};
use crate::calibration::real::RealSide;
use crate::calibration::report::Calibration;
use crate::prepare;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// Part of the name of a check, a measurement or a case [default: all of them]
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// cuda, rocm or ascend [default: those that this machine has, or else cuda]
    #[arg(long, value_name = "KIND")]
    device: Option<DeviceKind>,
    /// Run the leak cases on this toolchain, in place of each case's own
    #[arg(long = "toolchain", value_name = "T")]
    toolchains: Vec<String>,
    /// After this long, a check on the real device counts as hung
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = timeout)]
    timeout: Duration,
    /// Print one JSON object per comparison, and then a summary
    #[arg(long)]
    json: bool,
    /// Download nothing
    #[arg(long)]
    offline: bool,
    /// Where the cases' records go [default: a new folder in rankle-results]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

fn timeout(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).ok().filter(|it| !it.is_zero()).ok_or("write a time such as 30s or 2m")
}

/// What is to run for one kind of device.
struct Plan {
    kind: DeviceKind,
    checks: Checks,
    probes: Vec<Probe>,
    cases: Vec<Planned>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    match calibrate_all(&args) {
        Err(error) if matches!(error.downcast_ref(), Some(Error::Interrupted)) => {
            Ok(crate::exit::interrupted())
        }
        status => status,
    }
}

fn calibrate_all(args: &Args) -> anyhow::Result<ExitCode> {
    let mut config = Settings::default().config(&args.toolchains)?;
    config.offline |= args.offline;
    config.out = args.out.clone().or(config.out);
    // The checks run on this machine, so the cases must too.
    (config.nodes, config.hosts, config.virtual_hosts) = Default::default();
    config.launcher.take_if(|launcher| launcher.ends_with("srun"));
    let required = std::mem::take(&mut config.require);
    config.evidence = Some(Evidence::Virtual.to_string());
    let runner = Runner::new(config)?;

    let plans = plan(args, &runner)?;
    prepare::handle_interrupts()?;
    let (out, mut needs_attention) = (&mut Pipe(io::stdout()), false);
    for plan in plans {
        let calibration = calibrate(&plan, &runner, args.timeout)?;
        if args.json { calibration.write_json(out) } else { calibration.write_text(out) }?;
        let has_hardware = calibration.real.device().is_some_and(|it| it.evidence() == Evidence::Hardware);
        let lacks_hardware = !has_hardware && required.iter().any(|it| it == "hardware");
        if lacks_hardware {
            tell!("hardware is required, but nothing ran on a real {} device", plan.kind);
        }
        needs_attention |= lacks_hardware || calibration.needs_attention();
    }
    Ok(ExitCode::from(u8::from(needs_attention)))
}

fn kinds(args: &Args) -> Vec<DeviceKind> {
    // A device that is hidden or cannot be opened counts too, so that the user learns why it is not used.
    let is_present = |kind: &DeviceKind| {
        let device = Device::new(*kind);
        !matches!(device.hardware(), Ok(0)) || device.hidden_hardware().is_some()
    };
    let present = Vec::from_iter(DeviceKind::ALL.iter().copied().filter(is_present));
    match args.device {
        None if !present.is_empty() => present,
        kind => vec![kind.unwrap_or(DeviceKind::Cuda)],
    }
}

fn plan(args: &Args, runner: &Runner) -> anyhow::Result<Vec<Plan>> {
    let (mut plans, mut names) = (Vec::new(), Vec::new());
    let mut is_chosen = |name: &str| {
        names.push(name.to_owned());
        args.filters.is_empty() || args.filters.iter().any(|filter| name.contains(filter))
    };
    for kind in kinds(args) {
        let chosen = Vec::from_iter(cases::leak_cases(kind).filter(|case| is_chosen(&case.label())));
        // Install the toolchains first, since a payload that is built without their build tools has to be built
        // again.
        let cases = cases::plan(&chosen, runner)?;
        let checks = Checks::new(kind, runner.config())?;
        let probes = Vec::from_iter(checks.list()?.into_iter().filter(|probe| is_chosen(&probe.name)));
        plans.push(Plan { kind, checks, probes, cases });
    }
    if let Some(filter) = args.filters.iter().find(|it| !names.iter().any(|name| name.contains(*it))) {
        return Err(UnknownName::new("check or case", filter, names.iter().map(String::as_str)).into());
    }
    plans.retain(|plan| !plan.probes.is_empty() || !plan.cases.is_empty());
    anyhow::ensure!(!plans.is_empty(), "none of these cases is for this toolchain");
    Ok(plans)
}

fn calibrate(plan: &Plan, runner: &Runner, timeout: Duration) -> anyhow::Result<Calibration> {
    let Plan { kind, checks, probes, cases } = plan;
    let real = RealSide::find(*kind, checks, timeout)?;
    tell!("Calibrating {kind}: {} checks and measurements, and {} leak cases", probes.len(), cases.len());
    let mut rows = Vec::new();
    // Checks measure the whole device, so no job of another run may use it meanwhile.
    let turn = real.device().map(|_| Device::new(*kind).wait_for_turn()).transpose()?;
    for Probe { topic, name } in probes {
        let on_virtual = checks.on_virtual(name)?;
        let on_real = real.device().map(|_| checks.on_real(name, timeout)).transpose()?;
        rows.push(Row { topic: *topic, name: name.clone(), toolchain: None, on_virtual, on_real });
    }
    drop(turn);
    rows.extend(cases::run(cases, runner, real.device())?);
    let records = Some(runner.folder().to_owned()).filter(|folder| !cases.is_empty() && folder.is_dir());
    Ok(Calibration { kind: *kind, real, rows, records })
}
