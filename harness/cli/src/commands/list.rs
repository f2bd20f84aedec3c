//! `rankle list`: the catalogue, and why a case cannot run here.

use std::io::{self, Write};
use std::process::ExitCode;

use rankle::{Config, Runner, Stack};
use rankle_text::output::{Pipe, json_line, printable, table};
use serde_json::json;

use crate::selection::Selection;
use crate::settings::{Settings, StackOption};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    stacks: StackOption,
    /// Show the suites of all stacks in place of the cases
    #[arg(long, conflicts_with = "filters")]
    suites: bool,
    /// Print one JSON object per case and toolchain
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = Settings::from(args.stacks).config(&args.selection.toolchains)?;
    let out = &mut Pipe(io::stdout().lock());
    if args.suites {
        return list_suites(&config, args.json, out).map(|()| ExitCode::SUCCESS);
    }
    let cases = args.selection.cases(&config, true)?;
    let runner = Runner::for_cases(config, &cases)?.with_expectations()?;
    for case in cases {
        let (toolchains, evidence) = (runner.toolchains_for(&case), runner.evidence_for(&case));
        let skips: Vec<_> =
            toolchains.iter().map(|name| runner.skip(&case, name)).collect::<Result<_, _>>()?;
        let source = case.bug.as_ref().map(|bug| &bug.report);
        if !args.json {
            writeln!(
                out,
                "{} [{evidence}{}]\n    {}",
                case.label(),
                if case.slow { ", slow" } else { "" },
                printable(&case.about)
            )?;
            source.iter().try_for_each(|source| writeln!(out, "    {}", printable(source)))?;
        }
        for (toolchain, skip) in toolchains.iter().zip(skips) {
            let blocker = match skip {
                Some(skip) => Some(("skip", skip.reason)),
                None => runner.check_ready(&case, toolchain).err().map(|error| ("error", error.to_string())),
            };
            if args.json {
                let line = json!({"case": case.name, "variant": case.variant, "toolchain": toolchain,
                    "evidence": evidence, "about": case.about, "ranks": case.ranks, "faults": case.faults,
                    "source": source, "slow": case.slow, "runnable": blocker.is_none(), "reason": blocker.map(|(_, reason)| reason)});
                json_line(out, &line)?;
            } else {
                let state = blocker.map_or("ready".into(), |(kind, reason)| format!("{kind}: {reason}"));
                writeln!(out, "    {}", printable(&format!("{toolchain}: {state}")))?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn list_suites(config: &Config, as_json: bool, out: &mut dyn Write) -> anyhow::Result<()> {
    let mut rows = Vec::new();
    for stack in Stack::built_in().iter().chain(&config.stacks) {
        for (name, suite) in stack.all_suites() {
            if as_json {
                let line = json!({"suite": name, "stack": stack.name, "runs_anywhere": suite.runs_anywhere,
                    "mostly_idle": suite.mostly_idle, "hardware": suite.hardware});
                json_line(out, &line)?;
            } else {
                let anywhere = if suite.runs_anywhere { "yes" } else { "no" };
                let hardware = suite.hardware.map_or("-".into(), |kind| kind.to_string());
                rows.push([name.to_owned(), stack.name.clone(), anywhere.into(), hardware]);
            }
        }
    }
    if !as_json {
        table(out, ["suite", "stack", "runs anywhere", "hardware"], rows)?;
    }
    Ok(())
}
