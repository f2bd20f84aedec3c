//! The service profiler around a fault, in a case that is profiled.

use std::ffi::{CString, c_void};
use std::path::PathBuf;
use std::time::Duration;

use rankle_protocol::event::{Event, EventLog};
use rankle_protocol::layout::{RankDir, read_json};
use rankle_protocol::plan::Plan;
use rankle_protocol::profiler::{LIBRARY, Switch, replace_config};
use serde_json::Value;

use crate::fork::ProcessLocal;
use crate::resolve;

/// On each side of the fault, so that there are samples of memory from before and after.
const MARGIN: Duration = Duration::from_millis(500);

pub struct Profiler {
    switch: Switch,
    file: PathBuf,
}

impl Profiler {
    /// Starts the library, which the program itself need not use.
    pub fn start(plan: &Plan, folder: &RankDir, events: &EventLog) -> Option<Self> {
        let file = folder.profiler_config();
        let starts_on = read_json::<Value>(&file).ok()?["enable"] == 1;
        let path = plan.libraries.get(LIBRARY).and_then(|path| CString::new(path.to_str()?).ok());
        // SAFETY: both names are C strings, the library stays loaded, and `IsEnable` has this type.
        let switch = path.and_then(|path| unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY).as_mut()?;
            let function = resolve::in_library(library, c"IsEnable")?;
            Some(Switch(std::mem::transmute::<*mut c_void, extern "C" fn(u32) -> bool>(function)))
        });
        match switch {
            Some(switch) if switch.becomes(starts_on) => return Some(Self { switch, file }),
            Some(_) => events.emit(&Event::Unable { reason: "the profiler did not start".into() }),
            None => events.emit(&Event::Unable { reason: format!("cannot load {LIBRARY}") }),
        }
        None
    }

    /// Returns once profiling is `on` or off.
    pub fn set(&self, on: bool, events: &EventLog) {
        static TURN: ProcessLocal<()> = ProcessLocal::new();
        let (_turn, file) = (TURN.lock(), &self.file);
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
