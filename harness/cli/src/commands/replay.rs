//! `rankle replay`: a record, a bundle or a case file, run again.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use rankle::privacy::Mask;
use rankle::workload::Workload;
use rankle::{Bytes, Case, CaseResult, Error, Record, Runner};
use rankle_bundle::{Bundle, CANNOT_TELL, Death, Manifest, RECORD, other_failure};
use rankle_text::output::{Pipe, printable};
use rankle_text::tell;
use rankle_toolchain::Package;
use serde_json::json;

use crate::layer_option::LayerOption;
use crate::prepare;
use crate::progress::{Progress, tracked};
use crate::recorded::Recorded;
use crate::settings::{Settings, TrustOption};
use crate::warp_seed_option::WarpSeedOption;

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
    /// Name the backtraces that hold each leak
    #[arg(long)]
    trace_leaks: bool,
    #[command(flatten)]
    warp_seed: WarpSeedOption,
    #[command(flatten)]
    layer: LayerOption,
    /// Only unpack it, and show what would run
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    trust: TrustOption,
    /// Print each result as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: Settings,
}

/// What is about to run.
struct Replay {
    runner: Runner,
    case: Case,
    toolchains: Vec<String>,
    /// The bundle and the folder in which it is unpacked, or `None` for a case file.
    unpacked: Option<(Bundle, PathBuf)>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.dry_run {
        return Replay::open(&args).map(|_| ExitCode::SUCCESS);
    }
    tracked(&args.settings, |progress| Replay::open(&args)?.run(&args, progress))
}

impl Replay {
    /// Opens what `args` names, and prints what is about to run.
    fn open(args: &Args) -> anyhow::Result<Self> {
        let (path, mut config) = (&args.path, args.settings.config(&args.toolchains)?);
        let recorded = Recorded::open(path, &config)?;
        let is_case_file = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        ensure!(
            recorded.is_some() || is_case_file || rankle::Bug::may_be_in(path),
            "{path:?} is not a record, a bundle or a case file that ends in .toml"
        );
        if let Some(recorded) = recorded.as_ref().filter(|_| args.toolchains.is_empty()) {
            recorded.adopt_toolchain(&mut config, args.trust.trust)?;
        }
        let notes = recorded.as_ref().map(|it| it.adopt_settings(&mut config)).unwrap_or_default();
        let runner = Runner::new(config)?.rerun_with(|_, _| crate::command_line::typed()).without_marks();
        let (case, unpacked) = match recorded {
            Some(recorded) => {
                recorded.unpack(&runner).map(|(case, folder)| (case, Some((recorded.bundle, folder))))?
            }
            None => (
                Case::load_with(path, &runner.config().stacks)?.with_default_toolchain(runner.config()),
                None,
            ),
        };
        let mut case = args.layer.apply(args.warp_seed.apply(args.trust.apply(case)));
        case.trace_leaks |= args.trace_leaks;
        let replay = Self { toolchains: runner.toolchains_for(&case), runner, case, unpacked };
        replay.show_plan(notes);
        Ok(replay)
    }

    fn run(self, args: &Args, progress: &mut Progress) -> anyhow::Result<ExitCode> {
        let Self { runner, case, toolchains, unpacked } = &self;
        // Identify the experiment by the command, since each replay unpacks into a new folder.
        let plan = toolchains.iter().map(|name| match unpacked {
            Some((bundle, _)) => format!(
                "{:?}",
                (&bundle.manifest, runner.secrets_for(case).mask(&crate::command_line::typed().join(" ")))
            ),
            None => runner.experiment(case, name),
        });
        progress.plan(runner, plan)?;
        prepare::check_untrusted(case, runner)?;
        toolchains.iter().try_for_each(|toolchain| prepare::for_case(case, toolchain, runner))?;
        prepare::handle_interrupts()?;
        let mut results = Vec::new();
        for toolchain in toolchains {
            let mut attempt = 0;
            let (result, comparison) = loop {
                let result = match runner.run_repeat(case, toolchain, attempt) {
                    Err(Error::Interrupted) => return Ok(crate::exit::interrupted()),
                    result => result?,
                };
                attempt += 1;
                let comparison = unpacked
                    .as_ref()
                    .map(|(bundle, folder)| Comparison::of(&bundle.manifest, folder, &result));
                if attempt == args.attempts || comparison.as_ref().is_none_or(|it| it.is_same) {
                    break (result, comparison);
                }
            };
            show_result(&result, comparison.as_ref(), args.json)?;
            if case.is_confined() && comparison.is_some_and(|it| !it.is_same && result.record.is_some()) {
                tell!(
                    "It ran confined: --mount and --env pass your files and variables to it, and the sender can add files with `bundle --add`."
                );
            }
            results.push(result);
            progress.say(&format!("it stopped after {} of {} results", results.len(), toolchains.len()));
        }
        progress.finish();
        Ok(crate::exit::status(&results, true))
    }

    fn show_plan(&self, mut notes: Vec<String>) {
        let (case, config, secrets) = (&self.case, self.runner.config(), self.runner.secrets_for(&self.case));
        let row = |name: &str, text: String| tell!("  {name:<9} {}", printable(&secrets.mask(&text)));
        let quoted = |first: Option<&str>, rest: &[String]| {
            let words = Vec::from_iter(
                first.into_iter().map(String::from).chain(rest.iter().map(|it| secrets.mask(it))),
            );
            shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
        };
        let (label, toolchains) = (case.label(), self.toolchains.join(", "));
        let how = if case.is_confined() { ", confined" } else { "" };
        tell!(
            "{}",
            printable(&format!("About to run {label} with {} ranks on {toolchains}{how}", case.ranks))
        );
        match &case.workload {
            Workload::Program(program) => {
                row("program", quoted(program.path.to_str(), &program.args));
                if !program.cflags.is_empty() {
                    row("cflags", quoted(None, &program.cflags));
                }
                program.stdin.iter().for_each(|file| row("stdin", file.display().to_string()));
            }
            ours => row("workload", serde_json::to_string(ours).unwrap_or_default()),
        }
        for (name, text) in &case.files {
            row("file", format!("{name} ({}, within the case)", Bytes(text.len() as u64).rounded()));
        }
        case.wrapper_command().into_iter().for_each(|command| row("wrapper", command));
        case.faults.iter().for_each(|fault| row("fault", fault.to_string()));
        case.check.iter().for_each(|command| row("check", command.clone()));
        case.preload.iter().for_each(|library| row("preload", library.clone()));
        let overrides = self.runner.overrides_for(case);
        let of_case = case.all_env().filter(|(name, _)| !overrides.contains_key(*name));
        of_case.chain(overrides).for_each(|(name, value)| row("variable", format!("{name}={value}")));
        if config.launcher.is_some() || !config.launcher_args.is_empty() {
            row("launcher", quoted(config.launcher.as_deref(), &config.launcher_args));
        }
        if let Some((bundle, folder)) = &self.unpacked {
            if let rankle::Control::Twin(twin) = &case.control {
                row("control", serde_json::to_string(twin).unwrap_or_default());
            }
            for (path, length) in bundle.sources() {
                row("file", format!("{} ({})", path.display(), Bytes(length as u64).rounded()));
            }
            row("recorded", format!("{}: {}", outcome_name(bundle.manifest.outcome), bundle.manifest.reason));
            row("unpacked", folder.display().to_string());
            // Leave out the bundle's hidden values here, since the user may have supplied them again.
            let hidden = case.lacking(|_| false);
            notes.extend(bundle.manifest.left_out.iter().filter(|what| !hidden.contains(what)).cloned());
        }
        self.runner.lacking(case).into_iter().chain(notes).for_each(|note| row("without", note));
    }
}

/// A result, compared with the recorded one.
struct Comparison<'a> {
    recorded: &'a Manifest,
    is_same: bool,
    differences: Vec<String>,
}

impl<'a> Comparison<'a> {
    /// Compares `result` with the bundle that is unpacked in `folder`.
    fn of(recorded: &'a Manifest, folder: &Path, result: &CaseResult) -> Self {
        let mut differences = differences(recorded, result);
        let dies_alike = recorded.death.zip(Death::of(result)).is_none_or(|(then, now)| then.is_like(now));
        // Two inconclusive runs do not count as the same outcome.
        let common = result.outcome.filter(|_| result.outcome == recorded.outcome && dies_alike);
        let other = common.zip(result.record.as_ref()).and_then(|(outcome, now)| {
            match Record::load(folder.join(RECORD)).and_then(|then| Ok((then, Record::load(now)?))) {
                Ok((then, now)) => other_failure(outcome, &then, &now, recorded.lacks_input),
                Err(error) => Some(format!("the two cannot be compared: {error}")),
            }
        });
        let is_same = common.is_some() && other.is_none();
        differences.splice(..0, other);
        Self { recorded, is_same, differences }
    }
}

fn outcome_name(outcome: Option<rankle::Outcome>) -> &'static str {
    outcome.map_or("no outcome", |outcome| outcome.name())
}

/// Lists how the set-up of this run differs from that of the recorded one.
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
    let layers = recorded.layer.zip(result.layer());
    let layers = layers.map(|(then, now)| ("the layer", then.description().into(), now.description().into()));
    let differing = deaths
        .into_iter()
        .chain(layers)
        .chain(packages)
        .chain(others)
        .filter(|(_, then, now)| then != now && result.record.is_some());
    differing.map(|(name, then, now)| format!("{name} was {then} and is {now}")).collect()
}

fn show_result(result: &CaseResult, comparison: Option<&Comparison>, json: bool) -> anyhow::Result<()> {
    let out = &mut Pipe(io::stdout());
    let sentence = comparison.map(|Comparison { recorded, is_same, differences }| {
        let (then, now) = (outcome_name(recorded.outcome), outcome_name(result.outcome));
        let verdict = match (recorded.outcome, result.outcome) {
            _ if *is_same => format!("The outcome is the same: {now}"),
            _ if differences.iter().any(|it| it == CANNOT_TELL) => format!("It may be another {now}"),
            (Some(_), Some(_)) if then == now => format!("It is another {now} than the recorded one"),
            (Some(_), Some(_)) => format!("The outcome differs: it was {then} and is {now}"),
            _ => format!(
                "The outcomes cannot be compared: the recorded run had {then}, and this one has {now}"
            ),
        };
        printable(&[vec![verdict], differences.clone()].concat().join("; "))
    });
    if !json {
        writeln!(out, "\n{result}")?;
        return Ok(sentence.iter().try_for_each(|sentence| writeln!(out, "\n{sentence}"))?);
    }
    let mut line = serde_json::to_value(result)?;
    if let Some(Comparison { recorded: it, is_same, differences }) = comparison {
        line["replay"] = json!({"same": is_same, "differences": differences, "recorded":
            {"outcome": it.outcome, "verdict": it.verdict, "toolchain": it.toolchain, "evidence": it.evidence}});
    }
    sentence.iter().for_each(|sentence| tell!("{sentence}"));
    Ok(writeln!(out, "{line}")?)
}
