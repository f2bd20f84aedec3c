//! Running the conformance checks and measurements, each in a process that may crash or hang.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::symlink;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rankle::{Config, DeviceKind, Payload, Toolchain};
use rankle_device_model::{CannInstallation, DEVICE_VARIABLE, Ledger, RANK_VARIABLE};
use rankle_protocol::node::VISIBLE_DEVICES;
use rankle_toolchain::{Located, SYSTEM, locate};
use serde_json::Value;

use super::{Reading, Topic};

/// The prefix of the line on which the conformance program prints a result.
const VALUE: &str = "rankle-value:";
/// Far longer than the virtual driver needs on a busy machine, or a real one needs to start.
const MIN_TIMEOUT: Duration = Duration::from_secs(60);

/// A check or a measurement.
pub struct Probe {
    pub topic: Topic,
    pub name: String,
}

/// The payload's conformance program, for one kind of device.
pub struct Checks {
    kind: DeviceKind,
    program: PathBuf,
    virtual_driver: PathBuf,
    /// The system's toolchain, which knows where ROCm and CANN are installed.
    system: Option<Toolchain>,
    /// The variable that chooses how the real driver shares memory, and its value.
    ipc_mode: Option<(&'static str, String)>,
}

impl Checks {
    pub fn new(kind: DeviceKind, config: &Config) -> anyhow::Result<Self> {
        let payload = Payload::new(config);
        let libraries = payload.virtual_driver(kind)?;
        let folder = libraries.first().and_then(|library| library.parent());
        let virtual_driver = folder.with_context(|| format!("rankle has no virtual {kind} device"))?.into();
        let system = if let Located::Ready(system) = locate(SYSTEM, config)? { Some(system) } else { None };
        // As for a job, the settings can choose another mode. An inherited value may be an image's, so it does not.
        let chosen = |(name, mode): (_, &str)| (name, config.env.get(name).cloned().unwrap_or(mode.into()));
        let ipc_mode = rankle::Device::new(kind).ipc_mode().map(chosen);
        Ok(Self { kind, program: payload.conformance_program()?, virtual_driver, system, ipc_mode })
    }

    pub fn list(&self) -> anyhow::Result<Vec<Probe>> {
        let output = Command::new(&self.program).args([self.kind.name(), "list"]).output();
        let output = output.with_context(|| format!("cannot run {:?}", self.program))?;
        if !output.status.success() {
            bail!("{:?} cannot list its checks: {}", self.program, output.status);
        }
        let probe = |line: &str| {
            let (topic, name) = line.split_once(' ').unwrap_or((line, ""));
            anyhow::Ok(Probe { topic: topic.parse()?, name: name.into() })
        };
        String::from_utf8_lossy(&output.stdout).lines().map(probe).collect()
    }

    /// Runs the probe called `name` on new virtual devices with the default settings.
    pub fn on_virtual(&self, name: &str) -> anyhow::Result<Reading> {
        let scratch = scratch()?;
        let [libraries, devices] = ["libraries", "devices"].map(|name| scratch.path().join(name));
        // The payload's own path may have a colon, which a search path cannot hold.
        symlink(&self.virtual_driver, &libraries).with_context(|| format!("cannot create {libraries:?}"))?;
        Ledger::create(&devices, &Default::default())?;
        let mut command = Command::new(&self.program);
        command.env("LD_LIBRARY_PATH", libraries).env(DEVICE_VARIABLE, devices).env(RANK_VARIABLE, "0");
        for variable in VISIBLE_DEVICES.iter().chain(&["LD_PRELOAD"]) {
            command.env_remove(variable);
        }
        self.run(command, name, scratch.path(), MIN_TIMEOUT)
    }

    /// Runs the probe called `name` on the machine's own driver.
    pub fn on_real(&self, name: &str, timeout: Duration) -> anyhow::Result<Reading> {
        let mut command =
            self.system.as_ref().map_or_else(|| Command::new(&self.program), |it| it.command(&self.program));
        command.envs(self.ipc_mode.clone());
        self.run(command, name, scratch()?.path(), timeout)
    }

    /// Starts the machine's driver, and gives the name of its first device, or else what went wrong.
    pub fn real_device_name(&self, timeout: Duration) -> anyhow::Result<Result<String, String>> {
        let Reading { value, detail } = self.on_real("device", timeout.max(MIN_TIMEOUT))?;
        Ok(detail.map_or_else(|| Ok(value.as_str().map_or(value.to_string(), String::from)), Err))
    }

    fn run(
        &self,
        mut command: Command,
        name: &str,
        scratch: &Path,
        timeout: Duration,
    ) -> anyhow::Result<Reading> {
        // Capture to files, since a pipe would stay open for as long as a peer hangs.
        let [output, errors] = ["output", "errors"].map(|name| scratch.join(name));
        let create = |path: &Path| File::create(path).with_context(|| format!("cannot create {path:?}"));
        command.args([self.kind.name(), name]).env(CannInstallation::LOG_VARIABLE, scratch.join("logs"));
        command.stdin(Stdio::null()).stdout(create(&output)?).stderr(create(&errors)?);
        let mut child = command.spawn().with_context(|| format!("cannot run {:?}", self.program))?;
        let status = wait(&mut child, timeout)?;
        if status.is_none() {
            child.kill()?;
            // Do not wait for ever: a process that is stuck in a kernel driver cannot be killed.
            wait(&mut child, Duration::from_secs(5))?;
        }
        // Ctrl-C reaches the check too, and that death says nothing about its driver.
        if rankle::is_interrupted() {
            bail!(rankle::Error::Interrupted);
        }
        let output_tail = last_output(&errors);
        let with_output =
            |text: String| if output_tail.is_empty() { text } else { format!("{text}: {output_tail}") };
        Ok(match status.map(|status| (status, status.signal())) {
            None => {
                let waited = humantime::format_duration(timeout);
                Reading::explained("hang", with_output(format!("it gave no answer in {waited}")))
            }
            Some((status, Some(_))) => {
                Reading::explained("crash", with_output(format!("it died of {status}")))
            }
            Some((status, _)) if status.success() => {
                Reading::of(value_in(&output).unwrap_or(Reading::PASS.into()))
            }
            Some((status, _)) if output_tail.is_empty() => {
                Reading::explained("fail", format!("it ended with {status}"))
            }
            Some(_) => Reading::explained("fail", output_tail),
        })
    }
}

fn scratch() -> anyhow::Result<tempfile::TempDir> {
    tempfile::Builder::new().prefix("rankle-").tempdir().context("cannot create a temporary folder")
}

/// Waits for `child`. Returns `None` on a timeout or an interrupt.
fn wait(child: &mut Child, timeout: Duration) -> std::io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    loop {
        let status = child.try_wait()?;
        if status.is_some() || start.elapsed() > timeout || rankle::is_interrupted() {
            return Ok(status);
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Reads the last `bytes` of a file, since a driver may write without limit.
fn tail(path: &Path, bytes: u64) -> String {
    let start = fs::metadata(path).map_or(0, |it| it.len().saturating_sub(bytes));
    let mut end = Vec::new();
    let _ = File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(start)).and_then(|_| file.take(bytes).read_to_end(&mut end))
    });
    String::from_utf8_lossy(&end).into_owned()
}

fn last_output(errors: &Path) -> String {
    Vec::from_iter(tail(errors, 400).split_whitespace()).join(" ")
}

fn value_in(output: &Path) -> Option<Value> {
    let output = tail(output, 1 << 20);
    let text = output.lines().find_map(|line| line.strip_prefix(VALUE))?;
    Some(serde_json::from_str(text).unwrap_or_else(|_| text.into()))
}
