//! Runs one check or measurement on whatever driver the library path leads to. It is a part of the payload.

use std::process::ExitCode;

use rankle_device_conformance::{ROLE_VARIABLE, VENDORS, Vendor, find};

const USAGE: &str = "usage: rankle-conformance cuda|rocm|ascend list|device|NAME

  list    Print the topic and the NAME of each check and measurement
  device  Print the name of the first device
  NAME    Run that. A measurement prints its value, and a check that fails exits with 101";

/// The prefix that tells a result from what a driver prints.
const VALUE: &str = "rankle-value:";

fn main() -> ExitCode {
    leave_nothing_behind();
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map_or(String::new(), |it| {
            format!(" ({}:{})", it.file().rsplit("src/").next().unwrap_or_default(), it.line())
        });
        let payload = panic.payload();
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        eprintln!("{}{place}", text.unwrap_or("the check failed"));
    }));
    let words = Vec::from_iter(std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()));
    let done = match (&words[..], std::env::var(ROLE_VARIABLE)) {
        ([], Ok(role)) => find(&role).map(|peer| peer()),
        ([vendor, name], _) => VENDORS.iter().find(|it| it.name == vendor).and_then(|it| run(it, name)),
        _ => None,
    };
    if done.is_none() {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    }
    ExitCode::SUCCESS
}

/// Runs the check or measurement `name`. Returns `None` if the vendor has none of that name.
fn run(vendor: &Vendor, name: &str) -> Option<()> {
    let memory = &vendor.memory;
    if name == "list" {
        vendor.checks.iter().for_each(|(name, _)| println!("check {name}"));
        memory.measurements().for_each(|it| println!("{} {}", it.topic, it.name));
    } else if name == "device" {
        (memory.start)();
        println!("\n{VALUE}{}", (memory.device_name)());
    } else if let Some(measurement) = memory.measurements().find(|it| it.name == name) {
        println!("\n{VALUE}{}", memory.measure(measurement));
    } else {
        find(&format!("{}::{name}", vendor.name))?();
    }
    Some(())
}

/// A process that hangs in a driver must not outlive the one that waits for it, and a crash leaves no core file.
fn leave_nothing_behind() {
    // SAFETY: the one pointer is to a value that outlives the call.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
}
