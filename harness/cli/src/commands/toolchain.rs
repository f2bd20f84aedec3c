//! `rankle toolchain`: the stacks that jobs run on.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use rankle::{Evidence, Payload};
use rankle_text::output::{Pipe, json_line, printable, table};
use rankle_toolchain::packaged::{Folder, VirtualBuild};
use rankle_toolchain::{CUDA_HEADERS, Config, Located, Origin, Package, known_names, locate, named_packages};
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the pinned toolchains, others in the cache, rankle's images, and the site's own
    List {
        /// Print one JSON object per toolchain, with all its packages
        #[arg(long)]
        json: bool,
    },
    /// Download and verify toolchains or repair them, build or pull images, and build the rank programs for them
    Install {
        /// Such as openmpi-5.0.11 or openmpi-5.0.10+ucx-1.20.1, in any released version; or trixie-mpich, rocm-6.4.3, image:NAME, cuda-headers
        #[arg(required = true, value_name = "TOOLCHAIN")]
        names: Vec<String>,
        /// Use only what the cache holds
        #[arg(long)]
        offline: bool,
    },
    /// Build all that runs on ranks, and copy it to a folder for machines that have no Rust
    Payload {
        /// A new or empty folder. rankle finds it as rankle-payload beside its executable, or through RANKLE_PAYLOAD
        folder: PathBuf,
        /// Use only what the cache holds
        #[arg(long)]
        offline: bool,
    },
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut config = Config::load()?;
    let out = &mut Pipe(io::stdout().lock());
    match args.action {
        Action::List { json } => list(&config, json, out)?,
        Action::Install { names, offline } => {
            config.offline |= offline;
            return install(&names, &config, out);
        }
        Action::Payload { folder, offline } => {
            config.offline |= offline;
            export_payload(&folder, &config)?;
            writeln!(out, "the payload is in {}", printable(&folder.to_string_lossy()))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn install(names: &[String], config: &Config, out: &mut dyn Write) -> anyhow::Result<ExitCode> {
    let (headers, names): (Vec<_>, Vec<_>) =
        names.iter().map(String::as_str).partition(|it| *it == CUDA_HEADERS);
    // A typo in the last name should not wait for the first to download.
    for name in names.iter().filter(|name| !config.sites.contains_key(**name)) {
        locate(name, config)?;
    }
    if !headers.is_empty() {
        rankle_provision::install_cuda_headers(config)?;
        writeln!(out, "{CUDA_HEADERS} is ready")?;
    }
    Payload::new(config).verify()?;
    let mut wanted = Vec::new();
    for name in names {
        wanted.push((name, Cow::Borrowed(config)));
        // Some cases use a virtual device also on a machine that has real ones.
        let has_two_builds = VirtualBuild::of(name).is_some() && VirtualBuild::chosen(name, config).is_none();
        if has_two_builds && config.evidence.is_none() {
            let mut config = config.clone();
            config.evidence = Some(Evidence::Virtual.to_string());
            wanted.push((name, Cow::Owned(config)));
        }
    }
    // All of the payload, so that nothing more is needed offline.
    let ready =
        crate::prepare::toolchains(&wanted, config, rankle_provision::repair, &rankle::PayloadPart::all())?;
    for toolchain in &ready {
        writeln!(
            out,
            "{}",
            printable(&format!("{} is ready: {}", toolchain.name, summary(&toolchain.packages)))
        )?;
    }
    Ok(if ready.len() < wanted.len() { crate::exit::UNOBTAINABLE.into() } else { ExitCode::SUCCESS })
}

fn export_payload(folder: &Path, config: &Config) -> anyhow::Result<()> {
    Payload::new(config).export(folder, |pin| {
        rankle_provision::install_build_tools(config)?;
        Ok(rankle_provision::install(pin, config)?)
    })
}

fn list(config: &Config, as_json: bool, out: &mut dyn Write) -> anyhow::Result<()> {
    let mut rows = Vec::new();
    for name in known_names(config) {
        let (state, origin, packages, roots, reason) = match locate(&name, config)? {
            Located::Ready(found) => {
                let reason = found.lack_of_stacks();
                ("ready", found.origin, found.packages, found.roots, reason)
            }
            Located::NotInstalled => (
                "not installed",
                Origin::of(&name, config),
                named_packages(&name, config).unwrap_or_default(),
                vec![],
                Folder::of(&name, config).why_unobtainable(),
            ),
            Located::Unavailable(reason) => {
                ("unavailable", Origin::of(&name, config), vec![], vec![], Some(reason))
            }
        };
        if as_json {
            let roots: Vec<_> = roots.iter().map(|root| root.to_string_lossy()).collect();
            let state = state.replace(' ', "_");
            let line = json!({"toolchain": name, "origin": origin, "state": state, "reason": reason,
                "roots": roots, "packages": packages});
            json_line(out, &line)?;
        } else {
            rows.push([name, origin.to_string(), state.into(), reason.unwrap_or_else(|| summary(&packages))]);
        }
    }
    if !as_json {
        table(out, ["toolchain", "origin", "state", "stack"], rows)?;
    }
    Ok(())
}

/// The packages that a user thinks of as the stack, each with its source.
pub fn summary(packages: &[Package]) -> String {
    let stack = packages.iter().filter(|package| package.is_stack());
    stack.map(|it| format!("{} {} ({})", it.name, it.version, it.source)).collect::<Vec<_>>().join(", ")
}
