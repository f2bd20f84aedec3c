//! Running the package for aarch64 under qemu-user.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use rankle::Config;
use rankle_toolchain::packaged::{Pin, platform};
use tempfile::TempDir;

use super::step::{self, Limit};

const SCRIPT: &str = include_str!("../../../../ci/emulate");
/// The cross compiler, which comes with aarch64's C library.
const TOOLS: &str = "cross-aarch64";
const TOOLS_PIN: &str = include_str!("../../../../containers/tools/cross-aarch64.toml");

pub struct Emulator {
    package: Option<PathBuf>,
    /// A checkout in which the package can be built.
    checkout: Option<PathBuf>,
    ready: OnceLock<Unpacked>,
}

struct Unpacked {
    folder: TempDir,
    tools: PathBuf,
}

impl Emulator {
    /// The suffix of a toolchain's name that selects the emulator.
    pub const SUFFIX: &str = "@qemu";

    pub fn new(package: Option<PathBuf>, checkout: Option<PathBuf>) -> Self {
        Self { package, checkout, ready: OnceLock::new() }
    }

    /// Says why this machine cannot use the emulator, if it cannot.
    pub fn why_unavailable(&self) -> Option<String> {
        if self.package.is_none() && self.checkout.is_none() {
            return Some("it needs the package for aarch64; name that in --aarch64".into());
        }
        // The script requires cargo unless it is given a tools folder, and cargo is needed only to build the package.
        let mut check = script(self.package.as_ref().map(|_| Path::new("/")));
        match check.arg("--check").output() {
            Ok(output) => {
                (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).trim().into())
            }
            Err(error) => Some(format!("cannot start bash: {error}")),
        }
    }

    /// The command that starts the package's `rankle`. The first call builds or unpacks it, and writes to `log`.
    pub fn rankle(&self, config: &Config, limit: Limit, log: &Path) -> Result<Command> {
        let ready = match self.ready.get() {
            Some(ready) => ready,
            None => self.unpack(config, limit, log).map(|unpacked| self.ready.get_or_init(|| unpacked))?,
        };
        let mut command = script(Some(&ready.tools));
        command.arg(ready.folder.path().join("bin/rankle"));
        Ok(command)
    }

    fn unpack(&self, config: &Config, limit: Limit, log: &Path) -> Result<Unpacked> {
        let folder = tempfile::Builder::new().prefix("rankle-nightly-").tempdir()?;
        let run = |command: &mut Command| step::run(command, limit, log, &mut io::sink());
        let package = match (&self.package, &self.checkout) {
            (Some(package), _) => package.clone(),
            (None, checkout) => {
                let script = checkout.as_ref().context("there is no package for aarch64")?.join("ci/package");
                run(Command::new(script)
                    .args(["--profile", "dev", "--arch", "aarch64", "--out"])
                    .arg(folder.path()))?;
                folder.path().read_dir()?.next().context("ci/package has built nothing")??.path()
            }
        };
        run(Command::new("tar")
            .args(["--strip-components", "1", "-xf"])
            .arg(package)
            .arg("-C")
            .arg(folder.path()))?;
        let archives = toml::from_str::<Pin>(TOOLS_PIN)?.platforms.remove(platform());
        let archives = archives.with_context(|| format!("{TOOLS} is not pinned on {}", platform()))?;
        Ok(Unpacked { folder, tools: rankle_provision::install_tools(TOOLS, archives, config)? })
    }
}

fn script(tools: Option<&Path>) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", SCRIPT, "emulate"]).envs(tools.map(|tools| ("AARCH64_TOOLS", tools)));
    command
}
