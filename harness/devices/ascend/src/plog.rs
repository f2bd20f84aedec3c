//! The driver's records in CANN's process log, in the form that 910B drivers use since 2025.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rankle_device_model::CannInstallation;
use rankle_device_model::ffi::complain;

use crate::statistics::{Module, Pool, Usage};

/// Written where the real driver names its source file, so that no record can be mistaken for one from hardware.
const SOURCE: &str = "rankle_virtual_device:0";

#[derive(Clone, Copy)]
enum Level {
    Info,
    Error,
}

pub struct Plog {
    /// The log folder, if one is set. CANN's default in the home folder is not used, to keep virtual records out of
    /// it.
    root: Option<PathBuf>,
    file_name: String,
}

impl Plog {
    pub fn from_env() -> Self {
        let root = std::env::var_os(CannInstallation::LOG_VARIABLE);
        let (time, microseconds) = local_time(c"%Y%m%d%H%M%S");
        Self {
            // Absolute, because the program may change its working directory. An empty path is none.
            root: root.and_then(|root| std::path::absolute(root).ok()),
            file_name: format!("plog-{}_{time}{:03}.log", std::process::id(), microseconds / 1000),
        }
    }

    pub fn closed(&self, device: u32) {
        self.write(Level::Info, "drvMemDeviceCloseInner", &format!("DrvMemDeviceClose. (devid={device})"));
    }

    pub fn out_of_memory(&self, device: u32, Module(module): Module, bytes: u64, free: u64) {
        let message = format!(
            "The device is out of memory. (ret=6; size={bytes}; free={free}; devid={device}; module_id={module})"
        );
        self.write(Level::Error, "allocate", &message);
    }

    pub fn statistics(&self, rows: impl Iterator<Item = (Pool, Module, Usage)>) {
        for (pool, module, Usage { current, peak, allocations, frees }) in rows {
            let attribute = match pool {
                Pool::Host => "HOST_MEM".to_owned(),
                Pool::SmallPages(device) => format!("MEM_DEV_SMALL_HBM dev{device}"),
                Pool::HugePages(device) => format!("MEM_DEV_HUGE_HBM dev{device}"),
            };
            let (name, id) = (module.name(), module.0);
            let message = format!(
                "{attribute} Mem stats (Bytes). (module_name={name}; module_id={id}; \
                 current_alloced_size={current}; allocated_peak_size={peak}; \
                 alloc_cnt={allocations}; free_cnt={frees})"
            );
            self.write(Level::Info, "_svm_mem_stats_show", &message);
        }
    }

    fn write(&self, level: Level, function: &str, message: &str) {
        let Some(root) = &self.root else { return };
        let (level, folder) = match level {
            Level::Info => ("INFO", root.join("run/plog")),
            Level::Error => ("ERROR", root.join("debug/plog")),
        };
        // SAFETY: `gettid` has no preconditions. It is a system call because glibc 2.28 lacks it.
        let (pid, thread) = (std::process::id(), unsafe { libc::syscall(libc::SYS_gettid) });
        let (time, microseconds) = local_time(c"%Y-%m-%d-%H:%M:%S");
        let record = format!(
            "[{level}] DRV({pid},{}):{time}.{:03}.{:03} \
             [{SOURCE}][ascend][curpid:{pid},{thread}][drv][devmm][{function}]{message}\n",
            process_name(),
            microseconds / 1000,
            microseconds % 1000,
        );
        if let Err(error) = append(&folder, &self.file_name, &record) {
            complain(&format_args!("cannot write a log in {folder:?}: {error}"));
        }
    }
}

fn append(folder: &Path, name: &str, text: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    File::options().create(true).append(true).open(folder.join(name))?.write_all(text.as_bytes())
}

/// Returns the process's name, without the characters that would break a record's header.
fn process_name() -> String {
    let name = fs::read_to_string("/proc/self/comm").unwrap_or_default();
    name.chars().filter(|c| c.is_ascii_alphanumeric() || "._-".contains(*c)).collect()
}

/// The time in `strftime`'s format, and its microseconds.
fn local_time(format: &CStr) -> (String, u32) {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let seconds = now.as_secs() as libc::time_t;
    let mut text = [0u8; 32];
    // SAFETY: zero is valid for all fields of `tm`, and `strftime` is told the size of its buffer.
    let length = unsafe {
        let mut fields = std::mem::zeroed();
        libc::localtime_r(&raw const seconds, &raw mut fields);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &raw const fields)
    };
    (String::from_utf8_lossy(&text[..length]).into_owned(), now.subsec_micros())
}
