//! Each check of a driver is two tests: `virtual::` runs it on ours, and `hardware::` on the vendor's.
//!
//! A driver starts once in a process and reads its environment then. So a test starts this program
//! again, with the libraries of its side on the path, to run the one check.

mod api;
mod ascend;
mod backend;
mod cuda;
mod peer;
mod rocm;

use libtest_mimic::{Arguments, Trial};

/// Names the check, or the peer of one, that this process is to run.
const ROLE_VARIABLE: &str = "RANKLE_CONFORMANCE_ROLE";

const MIB: usize = 1 << 20;

const VENDORS: &[Vendor] = &[cuda::VENDOR, rocm::VENDOR, ascend::VENDOR];

struct Vendor {
    name: &'static str,
    /// Its folders in `LIBRARIES`.
    folders: &'static [&'static str],
    /// Exists where its real driver is loaded.
    device_node: &'static str,
    /// What we hold to be true of the real driver too.
    common: &'static [Check],
    /// What only the virtual driver promises.
    only_virtual: &'static [Check],
    /// The other ends of checks that take two processes.
    peers: &'static [Check],
}

/// A function, and its name.
type Check = (&'static str, fn());

macro_rules! checks {
    ($($module:ident::$function:ident),* $(,)?) => {
        &[$((concat!(stringify!($module), "::", stringify!($function)), $module::$function)),*]
    };
}
use checks;

fn main() {
    if let Ok(role) = std::env::var(ROLE_VARIABLE) {
        return play(&role);
    }
    let mut trials = Vec::new();
    for vendor in VENDORS {
        let role = |(name, _): &Check| format!("{}::{name}", vendor.name);
        for role in vendor.common.iter().chain(vendor.only_virtual).map(role) {
            trials.push(Trial::test(format!("virtual::{role}"), move || backend::on_virtual(vendor, &role)));
        }
        let is_absent = !std::path::Path::new(vendor.device_node).exists();
        for role in vendor.common.iter().map(role) {
            let trial = Trial::test(format!("hardware::{role}"), move || backend::on_hardware(vendor, &role));
            trials.push(trial.with_ignored_flag(is_absent));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn play(role: &str) {
    let (vendor, check) = role.split_once("::").unwrap();
    let vendor = VENDORS.iter().find(|it| it.name == vendor).unwrap();
    let mut all = vendor.common.iter().chain(vendor.only_virtual).chain(vendor.peers);
    all.find(|(name, _)| *name == check).unwrap().1();
}

/// Bytes in which a shifted or partial copy shows.
fn pattern(bytes: usize) -> Vec<u8> {
    let mut data = Vec::from_iter(1..=251).repeat(bytes.div_ceil(251));
    data.truncate(bytes);
    data
}
