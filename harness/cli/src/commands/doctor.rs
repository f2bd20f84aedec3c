//! `rankle doctor`: what this machine can run, and what is in the way of the rest.

use std::collections::BTreeMap;
use std::io;
use std::process::{Command, ExitCode};

use rankle::doctor::{self, Check, Status, check};
use rankle::workload::Program;
use rankle::{Case, Config, Device, DeviceKind, Namespace, Payload, Runner, Toolchain};
use rankle_text::output::{Pipe, json_line, table};
use rankle_toolchain::container::Engine;
use rankle_toolchain::packaged::Folder;
use rankle_toolchain::{Located, Origin, SYSTEM, known_names, locate};
use serde_json::json;

use crate::settings::{Settings, StackOption};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    stacks: StackOption,
    /// Print one JSON object per check
    #[arg(long)]
    json: bool,
    /// The heap of one PE of Ascend SHMEM, for the check of a 910C's host memory
    #[arg(long, value_name = "SIZE", default_value = "1GiB")]
    local_mem_size: rankle::Bytes,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let runner = Runner::new(Settings::from(args.stacks).config(&[])?)?.with_expectations()?;
    let mut checks = machine(&runner);
    checks.extend(DeviceKind::ALL.iter().map(|kind| device(*kind)));
    checks.extend(doctor::examine_machine(&doctor::Options {
        config: runner.config(),
        heap: args.local_mem_size,
    }));
    checks.push(engine(runner.config()));
    checks.extend(super::doctor_variables::misnamed(runner.config()));
    checks.extend(toolchains(runner.config())?);
    checks.extend(users_stacks(&runner)?);
    checks.extend(cases(&runner)?);

    let out = &mut Pipe(io::stdout().lock());
    let word = |status| match status {
        Status::Ok => "ok",
        Status::Note => "note",
        Status::Warning => "warning",
        Status::Problem => "problem",
    };
    if args.json {
        let line = |it: &Check| json!({"check": it.name, "status": word(it.status), "detail": it.detail});
        checks.iter().try_for_each(|check| json_line(out, &line(check)))?;
    } else {
        let rows = checks.iter().map(|it| [it.name.clone(), word(it.status).into(), it.detail.clone()]);
        table(out, ["check", "status", "detail"], rows)?;
    }
    Ok(ExitCode::from(u8::from(checks.iter().any(|check| check.status == Status::Problem))))
}

fn machine(runner: &Runner) -> Vec<Check> {
    let config = runner.config();
    let file = config.file.as_ref().map_or("no rankle.toml".into(), |file| file.display().to_string());
    let mut checks = vec![check("settings", Status::Ok, file)];
    let cache = config.cache.root().display().to_string();
    checks.push(match config.cache.lock("doctor") {
        Ok(_) => check("cache", Status::Ok, cache),
        Err(error) => check("cache", Status::Note, format!("nothing can be installed: {error}")),
    });

    let built =
        Payload::new(config).has(&rankle::PayloadPart::all(), &Toolchain::new("none", Origin::System));
    for (tool, purpose) in [("cc", "C programs and the payload"), ("cargo", "the payload")] {
        let version =
            Command::new(tool).arg("--version").output().ok().filter(|output| output.status.success());
        checks.push(match version {
            Some(output) => check(
                tool,
                Status::Ok,
                String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default(),
            ),
            None => check(
                tool,
                if built { Status::Note } else { Status::Problem },
                format!("not found; it builds {purpose}"),
            ),
        });
    }
    if !built {
        checks.push(check(
            "payload",
            Status::Note,
            "not built yet; the first run or `rankle toolchain install` builds it",
        ));
        checks.push(check("namespaces", Status::Note, "not known until the payload is built"));
        return checks;
    }
    checks.push(check("payload", Status::Ok, "built"));
    checks.push(match runner.namespaces_for(&Case::new("doctor", Program::new("true"))) {
        Ok(have) if have.is_empty() => {
            check("namespaces", Status::Note, "none: jobs share this machine's network and /dev/shm")
        }
        Ok(have) => {
            let whole =
                [Namespace::Network, Namespace::Mount, Namespace::Pid].iter().all(|it| have.contains(it));
            let names = Vec::from_iter(have.iter().map(|namespace| namespace.name())).join(", ");
            check("namespaces", if whole { Status::Ok } else { Status::Note }, names)
        }
        Err(error) => check("namespaces", Status::Problem, error.to_string()),
    });
    checks
}

fn device(kind: DeviceKind) -> Check {
    let name = format!("{kind} devices");
    let hidden = Device::new(kind).hidden_hardware();
    match Device::new(kind).hardware() {
        Ok(count) if hidden.is_some() => {
            check(name, Status::Note, format!("{count}; {}", hidden.unwrap_or_default()))
        }
        Ok(0) if Device::new(kind).can_be_virtual() => {
            check(name, Status::Note, "none; cases run on virtual devices")
        }
        Ok(0) => check(name, Status::Note, "none"),
        Ok(count) => check(name, Status::Ok, count.to_string()),
        Err(error) => check(name, Status::Problem, error.to_string()),
    }
}

fn engine(config: &Config) -> Check {
    let wanted = config.containers.engine;
    match Engine::find(wanted) {
        Ok(engine) => check("container engine", Status::Ok, engine.name()),
        Err(reason) => {
            check("container engine", if wanted.is_some() { Status::Problem } else { Status::Note }, reason)
        }
    }
}

fn toolchains(config: &Config) -> anyhow::Result<Vec<Check>> {
    let mut checks = Vec::new();
    for name in known_names(config) {
        let (status, detail) = match locate(&name, config)? {
            Located::Ready(toolchain) => {
                checks.extend(doctor::examine_toolchain(&toolchain));
                checks.extend(super::doctor_variables::on_toolchain(&toolchain, config));
                match toolchain.lack_of_stacks() {
                    Some(lack) => (Status::Note, lack),
                    None => (Status::Ok, super::toolchain::summary(&toolchain.packages)),
                }
            }
            Located::Unavailable(reason) if config.sites.contains_key(&name) => (Status::Problem, reason),
            // The engine's own check already gives the reason.
            Located::Unavailable(_) if Origin::of(&name, config) == Origin::Image => continue,
            Located::Unavailable(reason) => (Status::Note, reason),
            Located::NotInstalled => match Folder::of(&name, config).why_unobtainable() {
                Some(reason) => (Status::Note, reason),
                None => continue,
            },
        };
        checks.push(check(format!("toolchain {name}"), status, detail));
    }
    Ok(checks)
}

/// Which of their packages a program finds on `system`, without folders of its own.
fn users_stacks(runner: &Runner) -> anyhow::Result<Vec<Check>> {
    let (config, mut checks) = (runner.config(), Vec::new());
    for stack in &config.stacks {
        let case = Case::new("doctor", Program::new("true")).with_stack(stack.clone());
        let Located::Ready(mut toolchain) = runner.locate_for(&case, SYSTEM)? else { continue };
        let own = stack.packages_or_itself();
        toolchain.packages.retain(|package| own.iter().any(|it| it.name == package.name));
        checks.extend(super::doctor_variables::ignored(stack, &toolchain, config));
        let (status, detail) = match &toolchain.packages[..] {
            [] => {
                (Status::Note, "its file is valid; no version was found on the system's library path".into())
            }
            packages => (Status::Ok, super::toolchain::summary(packages)),
        };
        checks.push(check(format!("stack {}", stack.name), status, detail));
    }
    Ok(checks)
}

fn cases(runner: &Runner) -> anyhow::Result<Vec<Check>> {
    let mut stacks: BTreeMap<String, (Status, usize, Vec<String>)> = BTreeMap::new();
    for case in rankle_suites::catalogue() {
        for toolchain in runner.toolchains_for(&case) {
            let (status, ready, reasons) =
                stacks.entry(case.stack().into()).or_insert((Status::Ok, 0, Vec::new()));
            match runner.skip(&case, &toolchain)? {
                None => match runner.check_ready(&case, &toolchain) {
                    Ok(()) => *ready += 1,
                    Err(error) => reasons.push(error.to_string()),
                },
                Some(skip) if runner.forbids(&skip) => {
                    *status = Status::Problem;
                    reasons.insert(0, skip.reason);
                }
                Some(skip) => reasons.push(skip.reason),
            }
        }
    }
    let checks = stacks.into_iter().map(|(stack, (status, ready, reasons))| match reasons.first() {
        None => check(format!("{stack}:: cases"), status, format!("{ready} ready")),
        Some(first) => {
            let status = if status == Status::Problem { status } else { Status::Note };
            check(
                format!("{stack}:: cases"),
                status,
                format!("{ready} ready, {} not (first: {first})", reasons.len()),
            )
        }
    });
    Ok(checks.collect())
}
