//! Switching CANN's service profiler from within a rank.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use crate::layout::RankDir;

/// The profiler's library.
pub const LIBRARY: &str = "libms_service_profiler.so";
/// The variable that names its file. It is read when the library starts.
pub const PATH_VARIABLE: &str = "SERVICE_PROF_CONFIG_PATH";

/// The library's `IsEnable`, whose first call starts it, unless loading it has.
#[derive(Debug, Clone, Copy)]
pub struct Switch(pub extern "C" fn(level: u32) -> bool);

impl Switch {
    /// The library looks at its file ten times a second.
    pub const TIMEOUT: Duration = Duration::from_secs(5);

    /// Whether profiling is on, at any level. The log can say so when it is not.
    pub fn is_on(self) -> bool {
        const LOWEST_LEVEL: u32 = 10;
        self.0(LOWEST_LEVEL)
    }

    /// Waits until profiling is `on` or off, and says whether that came in time.
    pub fn becomes(self, on: bool) -> bool {
        let start = Instant::now();
        while self.is_on() != on {
            if start.elapsed() > Self::TIMEOUT {
                return false;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        true
    }
}

impl RankDir {
    /// The file that switches this rank's profiler, in a case that is profiled.
    pub fn profiler_config(&self) -> PathBuf {
        self.0.join("profiler.json")
    }

    /// Where this rank's profiler writes.
    pub fn profile(&self) -> PathBuf {
        self.0.join("profile")
    }
}

/// Replaces the file at once, dated `later` than it was. The library compares whole seconds.
pub fn replace_config(path: &Path, config: &serde_json::Value, later: Duration) -> io::Result<()> {
    let before = fs::metadata(path).and_then(|file| file.modified());
    crate::atomic_file::write_with(path, |file| {
        file.write_all(config.to_string().as_bytes())?;
        file.set_modified(before.map_or_else(|_| SystemTime::now(), |before| before + later))
    })
}
