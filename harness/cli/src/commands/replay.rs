//! `rankle replay`: a record, a bundle or a case file, run again.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use rankle::workload::Workload;
use rankle::{Bytes, Case, CaseResult, Config, Error, Evidence, Runner};
use rankle_bundle::{Bundle, CASE, Death, Manifest, SOURCES};
use rankle_formats::output::{Pipe, printable};
use rankle_formats::tell;
use rankle_toolchain::{Located, Origin, Package, locate};
use serde_json::json;

use crate::prepare;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// A record's folder, a bundle, or a case file
    #[arg(value_name = "RECORD|BUNDLE|CASE.toml")]
    path: PathBuf,
    /// Run on this toolchain in place of the recorded one
    #[arg(long = "toolchain", value_name = "T")]
    toolchains: Vec<String>,
    /// Run up to this many times, until the outcome is the recorded one
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    attempts: u32,
    /// Only unpack it, and show what would run
    #[arg(long)]
    dry_run: bool,
    /// Print each result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut config = args.settings.config(&args.toolchains)?;
    // The program of a bundle runs in its own folder.
    config.containers.mounts =
        config.containers.mounts.iter().map(std::path::absolute).collect::<Result<_, _>>()?;
    let bundle = open(&args.path, &config)?;
    let recorded = bundle.as_ref().map(|bundle| &bundle.manifest);
    let notes = recorded.map(|recorded| adopt(recorded, &args.toolchains, &mut config)).transpose()?;
    let runner = Runner::new(config)?.rerun_with(|_, _| super::typed_command());
    let (case, folder) = match &bundle {
        Some(bundle) => unpack(bundle, runner.folder()).map(|(case, folder)| (case, Some(folder)))?,
        None => (rankle_suites::with_toolchain(Case::load(&args.path)?, runner.config())?, None),
    };
    let toolchains = runner.toolchains_for(&case);
    show_plan(
        &case,
        &toolchains,
        runner.config(),
        bundle.as_ref().zip(folder.as_deref()),
        &notes.unwrap_or_default(),
    );
    if args.dry_run {
        return Ok(ExitCode::SUCCESS);
    }

    toolchains.iter().try_for_each(|toolchain| prepare::for_case(&case, toolchain, runner.config()))?;
    if let Some((folder, recorded)) = folder.zip(recorded) {
        std::env::set_current_dir(folder.join(SOURCES).join(&recorded.working_folder))?;
    }
    prepare::for_interrupts()?;
    let mut results = Vec::new();
    for toolchain in &toolchains {
        let mut attempt = 0;
        let result = loop {
            let result = match runner.run_repeat(&case, toolchain, attempt) {
                Err(Error::Interrupted) => return Ok(super::interrupted()),
                result => result?,
            };
            attempt += 1;
            if attempt == args.attempts || recorded.is_none_or(|recorded| is_same(recorded, &result)) {
                break result;
            }
        };
        show_result(&result, recorded, args.json)?;
        results.push(result);
    }
    Ok(super::exit_status(&results, true))
}

/// `None` for a case file.
fn open(path: &Path, config: &Config) -> anyhow::Result<Option<Bundle>> {
    if path.is_dir() || path.ends_with(rankle::Record::FILE) {
        return Bundle::of(&super::bundle::find_record(path)?, &[], config).map(Some);
    }
    let mut start = Vec::new();
    let mut file = File::open(path).with_context(|| format!("cannot read {path:?}"))?;
    Read::by_ref(&mut file)
        .take(2)
        .read_to_end(&mut start)
        .with_context(|| format!("cannot read {path:?}"))?;
    if Bundle::looks_like(&start) {
        let refused =
            |error| anyhow::anyhow!("cannot read the bundle {path:?}: {}", printable(&format!("{error:#}")));
        return Bundle::read(start.chain(file)).map(Some).map_err(refused);
    }
    if path.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("toml")) {
        bail!("{path:?} is no record, no bundle and no case file that ends in .toml");
    }
    Ok(None)
}

/// Takes over the recorded settings, where none are given here. Returns what could not be.
fn adopt(recorded: &Manifest, toolchains: &[String], config: &mut Config) -> anyhow::Result<Vec<String>> {
    let mut notes = recorded.left_out.clone();
    if toolchains.is_empty() {
        config.toolchains = vec![recorded.toolchain.clone()];
        let is_here = matches!(locate(&recorded.toolchain, config), Ok(Located::Ready(_)));
        if [Origin::System, Origin::Site].contains(&recorded.origin) && !is_here {
            let packages =
                Vec::from_iter(recorded.packages.iter().map(|it| format!("{}-{}", it.name, it.version)));
            let (name, packages) = (&recorded.toolchain, printable(&packages.join("+")));
            bail!(
                "it ran on {name:?} ({packages}), which this machine does not have; name one with --toolchain"
            );
        }
    }
    recorded.pin(config);
    if recorded.evidence == Evidence::Virtual {
        config.evidence.get_or_insert(Evidence::Virtual.to_string());
    }
    for (name, value) in &recorded.given.env {
        if name.ends_with("_VISIBLE_DEVICES") || value.starts_with('/') && !Path::new(value).exists() {
            notes.push(format!("{name}={value}, which is for the machine that it ran on"));
        } else {
            config.env.entry(name.clone()).or_insert(value.clone());
        }
    }
    let given = &recorded.given;
    let package = |name: &str| name.split('-').next().map(String::from);
    let is_same_mpi = config.toolchains.iter().all(|name| package(name) == package(&recorded.toolchain));
    // Any other launcher, and its arguments, are of the site that it ran at.
    let is_portable = [None, Some("direct")].contains(&given.launcher.as_deref());
    if is_portable && is_same_mpi && config.launcher.is_none() && config.launcher_args.is_empty() {
        (config.launcher, config.launcher_args) = (given.launcher.clone(), given.launcher_args.clone());
    } else if (&config.launcher, &config.launcher_args) != (&given.launcher, &given.launcher_args) {
        let words = Vec::from_iter(given.launcher.iter().chain(&given.launcher_args).cloned()).join(" ");
        notes.extend((!words.is_empty()).then(|| format!("the launcher's settings: {words}")));
    }
    let nodes = given.nodes.unwrap_or(given.hosts.len() as u32);
    if nodes > 1 && config.nodes.is_none() && config.hosts.is_empty() && config.virtual_hosts.is_none() {
        notes.push(format!("its {nodes} nodes; ask for them with --nodes, --hosts or --virtual-hosts"));
    }
    Ok(notes)
}

/// Into the run's folder, where the recorded logs can be read beside the new ones.
fn unpack(bundle: &Bundle, run: &Path) -> anyhow::Result<(Case, PathBuf)> {
    let mut folders = (1..)
        .map(|number| run.join(if number == 1 { "replayed".into() } else { format!("replayed_{number}") }));
    let folder = folders.find(|folder| folder.symlink_metadata().is_err()).unwrap_or_default();
    bundle.unpack(&folder)?;
    let mut case = Case::load(folder.join(CASE))?;
    // An interpreter is not in the bundle, and is elsewhere on another machine.
    if let Workload::Program(program) = &mut case.workload
        && !program.path.exists()
        && bundle.manifest.origin != Origin::Image
    {
        program.path = program.path.file_name().unwrap_or_default().into();
    }
    Ok((case, folder))
}

fn show_plan(
    case: &Case,
    toolchains: &[String],
    config: &Config,
    bundle: Option<(&Bundle, &Path)>,
    notes: &[String],
) {
    let row = |name: &str, text: String| tell!("  {name:<9} {}", printable(&text));
    let quoted = |words: Vec<&str>| shlex::try_join(words).unwrap_or_default();
    tell!(
        "{}",
        printable(&format!(
            "About to run {} with {} ranks on {}",
            case.label(),
            case.ranks,
            toolchains.join(", ")
        ))
    );
    match &case.workload {
        Workload::Program(program) => {
            let path = program.path.to_string_lossy();
            row(
                "program",
                quoted([&*path].into_iter().chain(program.args.iter().map(String::as_str)).collect()),
            );
        }
        ours => row("workload", serde_json::to_string(ours).unwrap_or_default()),
    }
    case.faults.iter().for_each(|fault| row("fault", fault.to_string()));
    case.preload.iter().for_each(|library| row("preload", library.clone()));
    let of_case = case.all_env().filter(|(name, _)| !config.env.contains_key(*name));
    of_case.chain(&config.env).for_each(|(name, value)| row("variable", format!("{name}={value}")));
    if config.launcher.is_some() || !config.launcher_args.is_empty() {
        row(
            "launcher",
            quoted(config.launcher.iter().chain(&config.launcher_args).map(String::as_str).collect()),
        );
    }
    if let Some((bundle, folder)) = bundle {
        if let rankle::Control::Twin(twin) = &case.control {
            row("control", serde_json::to_string(twin).unwrap_or_default());
        }
        for (path, length) in bundle.sources() {
            row("file", format!("{} ({})", path.display(), Bytes(length as u64).rounded()));
        }
        row("recorded", format!("{}: {}", outcome_name(bundle.manifest.outcome), bundle.manifest.reason));
        row("unpacked", folder.display().to_string());
    }
    notes.iter().for_each(|note| row("without", note.clone()));
}

/// Two runs that prove nothing do not agree on anything.
fn is_same(recorded: &Manifest, result: &CaseResult) -> bool {
    let dies_alike = recorded.death.zip(Death::of(result)).is_none_or(|(then, now)| then.is_like(now));
    result.outcome.is_some() && result.outcome == recorded.outcome && dies_alike
}

fn outcome_name(outcome: Option<rankle::Outcome>) -> &'static str {
    outcome.map_or("no outcome", |outcome| outcome.name())
}

/// What this run had that the recorded one did not.
fn differences(recorded: &Manifest, result: &CaseResult) -> Vec<String> {
    let describe = |packages: &[Package], name: &str| {
        let build = |it: &Package| it.build.as_ref().map(|build| format!(" ({build})")).unwrap_or_default();
        packages
            .iter()
            .find(|it| it.name == name)
            .map_or("none".into(), |it| format!("{}{}", it.version, build(it)))
    };
    let names = std::collections::BTreeSet::from_iter(
        recorded.packages.iter().chain(&result.packages).map(|it| &*it.name),
    );
    let packages = names
        .into_iter()
        .map(|name| (name, describe(&recorded.packages, name), describe(&result.packages, name)));
    let image = |digest: Option<&String>| digest.cloned().unwrap_or("none".into());
    let others = [
        ("evidence", recorded.evidence.to_string(), result.evidence.to_string()),
        ("image", image(recorded.image.as_ref()), image(result.container.as_ref().map(|it| &it.digest))),
        ("platform", recorded.platform.clone(), rankle_toolchain::packaged::platform().into()),
    ];
    let deaths = recorded.death.zip(Death::of(result));
    let deaths = deaths.map(|(then, now)| ("the rank's end", then.to_string(), now.to_string()));
    let differing = deaths
        .into_iter()
        .chain(packages)
        .chain(others)
        .filter(|(_, then, now)| then != now && result.record.is_some());
    differing.map(|(name, then, now)| format!("{name} was {then} and is {now}")).collect()
}

fn show_result(result: &CaseResult, recorded: Option<&Manifest>, json: bool) -> anyhow::Result<()> {
    let out = &mut Pipe(io::stdout());
    let sentence = recorded.map(|recorded| {
        let (then, now) = (outcome_name(recorded.outcome), outcome_name(result.outcome));
        let verdict = match (recorded.outcome, result.outcome) {
            _ if is_same(recorded, result) => format!("The outcome is the same: {now}"),
            (Some(_), Some(_)) if then == now => format!("It is another {now} than the recorded one"),
            (Some(_), Some(_)) => format!("The outcome differs: it was {then} and is {now}"),
            _ => format!(
                "The outcomes cannot be compared: the recorded run had {then}, and this one has {now}"
            ),
        };
        printable(&[vec![verdict], differences(recorded, result)].concat().join("; "))
    });
    if !json {
        writeln!(out, "\n{result}")?;
        return Ok(sentence.iter().try_for_each(|sentence| writeln!(out, "\n{sentence}"))?);
    }
    let mut line = serde_json::to_value(result)?;
    if let Some(it) = recorded {
        line["replay"] = json!({"same": is_same(it, result), "differences": differences(it, result), "recorded":
            {"outcome": it.outcome, "verdict": it.verdict, "toolchain": it.toolchain, "evidence": it.evidence}});
    }
    sentence.iter().for_each(|sentence| tell!("{sentence}"));
    Ok(writeln!(out, "{line}")?)
}
