//! The service profiler around a fault, in a case that is profiled.

use std::ffi::{CString, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rankle_protocol::event::{Event, EventLog};
use rankle_protocol::layout::{RankDir, read_json};
use rankle_protocol::plan::Plan;
use rankle_protocol::profiler::{LIBRARY, Switch, replace_config};
use serde_json::Value;

use crate::extensions::Extension;
use crate::fork::ProcessLocal;
use crate::resolve;

/// On each side of the fault, so that there are samples of memory from before and after.
const MARGIN: Duration = Duration::from_millis(500);

struct Profiler {
    switch: Switch,
    file: PathBuf,
}

pub fn start(plan: &Plan, folder: &RankDir, events: &EventLog) -> Option<Box<dyn Extension>> {
    Some(Box::new(Profiler::start(plan, folder, events)?))
}

impl Extension for Profiler {
    fn before_fault(&self, events: &EventLog) {
        self.set(true, events);
    }

    fn after_fault(&self, events: &EventLog) {
        self.set(false, events);
    }
}

impl Profiler {
    /// Starts the library, which the program itself need not use.
    fn start(plan: &Plan, folder: &RankDir, events: &EventLog) -> Option<Self> {
        let file = folder.profiler_config();
        let config = read_json::<Value>(&file).ok()?;
        let path = plan.libraries.get(LIBRARY).and_then(|path| CString::new(path.to_str()?).ok());
        // SAFETY: both names are C strings, the library stays loaded, and `IsEnable` has this type.
        let switch = path.and_then(|path| unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY).as_mut()?;
            let function = resolve::in_library(library, c"IsEnable")?;
            Some(Switch(std::mem::transmute::<*mut c_void, extern "C" fn(u32) -> bool>(function)))
        });
        match switch {
            Some(switch) if switch.becomes(config["enable"] == 1) => {
                // To time operators, the library must hear of the rank's device. It subscribes from a thread of its
                // own, before that first reads the file, and CANN 8.5 does not repeat what it has missed.
                if config["acl_task_time"] == 1 && wait_for_next_read(&file).is_err() {
                    std::thread::sleep(MARGIN);
                }
                return Some(Self { switch, file });
            }
            Some(_) => events.emit(&Event::Unable { reason: "the profiler did not start".into() }),
            None => events.emit(&Event::Unable { reason: format!("cannot load {LIBRARY}") }),
        }
        None
    }

    /// Returns once profiling is `on` or off.
    fn set(&self, on: bool, events: &EventLog) {
        static SWITCHING: ProcessLocal<()> = ProcessLocal::new();
        let (_switching, file) = (SWITCHING.lock(), &self.file);
        if self.switch.is_on() == on {
            return;
        }
        if !on {
            std::thread::sleep(MARGIN);
        }
        let edited = read_json::<Value>(file).and_then(|mut config| {
            config["enable"] = u8::from(on).into();
            replace_config(file, &config, Duration::from_secs(1))
        });
        if edited.is_err() || !self.switch.becomes(on) {
            let state = if on { "on" } else { "off" };
            events.emit(&Event::Unable { reason: format!("the profiler could not be switched {state}") });
        } else if on {
            std::thread::sleep(MARGIN);
        }
    }
}

/// Dates `file` a second later, so that the library reads it again, and waits for that.
fn wait_for_next_read(file: &Path) -> io::Result<()> {
    let checked = |result| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) };
    let path = CString::new(file.as_os_str().as_bytes())?;
    // SAFETY: nothing else owns the new descriptor.
    let watcher = unsafe { OwnedFd::from_raw_fd(checked(libc::inotify_init1(libc::IN_CLOEXEC))?) };
    // SAFETY: the path is a C string.
    checked(unsafe { libc::inotify_add_watch(watcher.as_raw_fd(), path.as_ptr(), libc::IN_ACCESS) })?;

    let file = File::options().write(true).open(file)?;
    file.set_modified(file.metadata()?.modified()? + Duration::from_secs(1))?;
    let mut awaited = libc::pollfd { fd: watcher.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: it is given one valid entry.
    checked(unsafe { libc::poll(&mut awaited, 1, Switch::TIMEOUT.as_millis() as i32) }).map(drop)
}
