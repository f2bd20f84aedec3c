//! Running one check on the virtual driver or on the real one.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Failed;
use rankle_device_model::{CannInstallation, Config, DEVICE_VARIABLE, LIBRARIES, Ledger, RANK_VARIABLE};

use crate::Driver;

pub fn on_virtual(driver: &Driver, mut command: Command) -> Result<(), Failed> {
    let scratch = tempfile::tempdir()?;
    let [libraries, devices, logs] = ["libraries", "devices", "logs"].map(|name| scratch.path().join(name));
    install(driver, &libraries)?;
    Ledger::create(&devices, &Config::default())?;
    command.env("LD_LIBRARY_PATH", libraries).env(DEVICE_VARIABLE, devices).env(RANK_VARIABLE, "0");
    for prefix in ["CUDA", "ROCR", "HIP", "ASCEND_RT"] {
        command.env_remove(format!("{prefix}_VISIBLE_DEVICES"));
    }
    run(command.env(CannInstallation::LOG_VARIABLE, logs))
}

pub fn on_hardware(driver: &Driver, mut command: Command) -> Result<(), Failed> {
    // Checks measure the whole device, so they take turns. Its node is a file that all can open.
    let node = File::open(driver.device_node).map_err(|error| format!("{}: {error}", driver.device_node))?;
    node.lock()?;
    // The only one of ROCm's IPC modes that is modelled.
    command.env("HSA_ENABLE_IPC_MODE_LEGACY", "1");
    // Should the path lead to a virtual driver, that has no device now.
    run(command.env_remove(DEVICE_VARIABLE))
}

/// The virtual devices of the running check.
pub fn ledger() -> Ledger {
    Ledger::from_env().unwrap().unwrap()
}

/// Sets a variable for a driver that has not started yet.
pub fn set_variable(name: &str, value: impl AsRef<std::ffi::OsStr>) {
    // SAFETY: a check has one thread when it begins.
    unsafe { std::env::set_var(name, value) }
}

/// Gives the running check devices other than the default ones.
pub fn use_devices(config: Config) -> Ledger {
    let folder = Path::new(&std::env::var_os(DEVICE_VARIABLE).unwrap()).join("other");
    set_variable(DEVICE_VARIABLE, &folder);
    Ledger::create(folder, &config).unwrap()
}

/// Cargo builds the libraries of a test's dependencies into the test's own folder.
fn install(driver: &Driver, folder: &Path) -> Result<(), Failed> {
    fs::create_dir(folder)?;
    for library in LIBRARIES.iter().filter(|library| driver.folders.contains(&library.folder)) {
        let built = std::env::current_exe()?.with_file_name(library.built);
        if !built.exists() {
            return Err(format!("{built:?} has not been built").into());
        }
        for name in library.symlinks.iter().chain([&library.installed]) {
            symlink(&built, folder.join(name))?;
        }
    }
    Ok(())
}

fn run(command: &mut Command) -> Result<(), Failed> {
    let output = command.output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    if output.status.success() { Ok(()) } else { Err(format!("{}\n{errors}", output.status).into()) }
}
