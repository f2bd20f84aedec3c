//! Checks that a vendor's driver and our virtual one must both pass, and measurements that are taken on both.
//!
//! A driver starts once in a process and reads its environment then. So each check runs in a process of its own,
//! with the libraries of its side on the path, and fails by panicking. The tests and `rankle calibrate` start it.

pub mod api;
pub mod ascend;
pub mod cuda;
pub mod ipc;
pub mod measure;
pub mod peer;
pub mod rocm;
pub mod streams;

use std::process::Command;

/// Names the check, or the peer of one, that this process is to run.
pub const ROLE_VARIABLE: &str = "RANKLE_CONFORMANCE_ROLE";

pub const MIB: usize = 1 << 20;

pub const VENDORS: [&Vendor; 3] = [&cuda::VENDOR, &rocm::VENDOR, &ascend::VENDOR];

pub struct Vendor {
    pub name: &'static str,
    pub checks: &'static [Check],
    /// The other ends of checks that take two processes.
    pub peers: &'static [Check],
    pub memory: measure::Memory,
}

/// A function, and its name.
pub type Check = (&'static str, fn());

#[macro_export]
macro_rules! checks {
    ($($module:ident::$function:ident $(($argument:expr))?),* $(,)?) => {
        &[$((concat!(stringify!($module), "::", stringify!($function)), || $module::$function($($argument)?))),*]
    };
}

/// The check or peer that `role` names, as in `cuda::ipc::importer`.
pub fn find(role: &str) -> Option<fn()> {
    let (vendor, name) = role.split_once("::")?;
    let vendor = VENDORS.iter().find(|it| it.name == vendor)?;
    vendor.checks.iter().chain(vendor.peers).find(|check| check.0 == name).map(|check| check.1)
}

/// Starts the running program again, in another role.
pub fn this_program(role: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env(ROLE_VARIABLE, role);
    command
}

/// Returns a pattern of bytes in which a shifted or partial copy can be detected.
pub fn pattern(bytes: usize) -> Vec<u8> {
    let mut data = Vec::from_iter(1..=251).repeat(bytes.div_ceil(251));
    data.truncate(bytes);
    data
}
