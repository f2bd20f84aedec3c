//! Each check of the library is two tests: `virtual::` runs it on our driver, and `hardware::` on the vendor's.
//! The checks in this folder are of what only the virtual drivers promise.

mod ascend;
mod backend;
mod cuda;
mod held;
mod rocm;

use std::process::Command;

use libtest_mimic::{Arguments, Trial};
use rankle_device_conformance::{
    Check, MIB, ROLE_VARIABLE, Vendor, api, find, get, ok, pattern, peer, status, this_program,
};

const DRIVERS: &[Driver] = &[cuda::DRIVER, rocm::DRIVER, ascend::DRIVER];

struct Driver {
    vendor: &'static Vendor,
    /// Its folders in `LIBRARIES`.
    folders: &'static [&'static str],
    /// Exists where the real driver is loaded.
    device_node: &'static str,
    only_virtual: &'static [Check],
    /// The other ends of those that take two processes.
    peers: &'static [Check],
}

fn main() {
    if let Ok(role) = std::env::var(ROLE_VARIABLE) {
        return play(&role);
    }
    let mut trials = Vec::new();
    for driver in DRIVERS {
        let vendor = driver.vendor.name;
        let on_virtual = |name: &str, command: Command| {
            Trial::test(format!("virtual::{vendor}::{name}"), move || backend::on_virtual(driver, command))
        };
        for (name, _) in driver.vendor.checks {
            // The very program that `rankle calibrate` runs.
            let shipped = move || {
                let mut command = Command::new(env!("CARGO_BIN_EXE_rankle-conformance"));
                command.args([vendor, name]);
                command
            };
            let on_hardware = move || backend::on_hardware(driver, shipped());
            let is_absent = !std::path::Path::new(driver.device_node).exists();
            trials.push(on_virtual(name, shipped()));
            trials.push(
                Trial::test(format!("hardware::{vendor}::{name}"), on_hardware).with_ignored_flag(is_absent),
            );
        }
        for (name, _) in driver.only_virtual {
            trials.push(on_virtual(name, this_program(&format!("{vendor}::{name}"))));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn play(role: &str) {
    let (vendor, name) = role.split_once("::").unwrap();
    let driver = DRIVERS.iter().find(|it| it.vendor.name == vendor).unwrap();
    let own = driver.only_virtual.iter().chain(driver.peers).find(|check| check.0 == name);
    own.map(|check| check.1).or_else(|| find(role)).unwrap()();
}
