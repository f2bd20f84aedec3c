//! `rankle list`: the catalogue, and why a case cannot run here.

use std::io::{self, Write};
use std::process::ExitCode;

use rankle::Runner;
use rankle_text::output::{Pipe, json_line, printable};
use serde_json::json;

use crate::selection::Selection;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Print one JSON object per case and toolchain
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let runner = Runner::new(Settings::default().config(&args.selection.toolchains)?)?.with_expectations()?;
    let out = &mut Pipe(io::stdout().lock());
    for case in args.selection.cases(true)? {
        let (toolchains, evidence) = (runner.toolchains_for(&case), runner.evidence_for(&case));
        let skips: Vec<_> =
            toolchains.iter().map(|name| runner.skip(&case, name)).collect::<Result<_, _>>()?;
        if !args.json {
            writeln!(
                out,
                "{} [{evidence}{}]\n    {}",
                case.label(),
                if case.slow { ", slow" } else { "" },
                case.about
            )?;
        }
        for (toolchain, skip) in toolchains.iter().zip(skips) {
            let obstacle = match skip {
                Some(skip) => Some(("skip", skip.reason)),
                None => runner.check_ready(&case, toolchain).err().map(|error| ("error", error.to_string())),
            };
            if args.json {
                let line = json!({"case": case.name, "variant": case.variant, "toolchain": toolchain,
                    "evidence": evidence, "about": case.about, "ranks": case.ranks, "faults": case.faults,
                    "slow": case.slow, "runnable": obstacle.is_none(), "reason": obstacle.map(|(_, reason)| reason)});
                json_line(out, &line)?;
            } else {
                let state = obstacle.map_or("ready".into(), |(kind, reason)| format!("{kind}: {reason}"));
                writeln!(out, "    {}", printable(&format!("{toolchain}: {state}")))?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
