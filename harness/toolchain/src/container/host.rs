//! What an engine's command line depends on in the machine that it runs on.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::process::{inherited, which};

/// The machine, as far as containers care.
#[derive(Debug, Clone)]
pub struct Host {
    root: PathBuf,
    /// Whether podman must use runc. Its usual runtime, crun, refuses a mix of cgroups v1 and v2.
    pub(super) needs_runc: bool,
}

impl Host {
    /// This machine.
    pub fn here() -> Self {
        let host = Self::under("/");
        Self { needs_runc: host.needs_runc && which("runc", &inherited("PATH")).is_some(), ..host }
    }

    /// A machine whose files are under `root`.
    pub fn under(root: impl Into<PathBuf>) -> Self {
        let host = Self { root: root.into(), needs_runc: false };
        Self { needs_runc: host.has("/sys/fs/cgroup/unified"), ..host }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.join(path.trim_start_matches('/'))
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_default()
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    /// The paths that start with `prefix` and end in a number, such as `/dev/davinci0`.
    pub fn numbered(&self, prefix: &str) -> Vec<String> {
        let (folder, stem) = prefix.rsplit_once('/').unwrap_or_default();
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten().flatten();
        let number = |name: &Path| name.to_str()?.strip_prefix(stem)?.parse::<u32>().ok();
        let numbers: BTreeSet<u32> = entries.filter_map(|entry| number(entry.file_name().as_ref())).collect();
        numbers.iter().map(|number| format!("{prefix}{number}")).collect()
    }

    pub(super) fn group_of(&self, path: &str) -> Option<u32> {
        self.path(path).metadata().ok().map(|file| file.gid())
    }

    fn field(&self, file: &str, label: &str, place: usize) -> Option<String> {
        let text = self.read(file);
        text.lines()
            .find_map(|line| line.strip_prefix(label))?
            .split_whitespace()
            .nth(place)
            .map(String::from)
    }

    /// Our effective user and group.
    pub(super) fn user(&self) -> Option<(String, String)> {
        self.field("/proc/self/status", "Uid:", 1).zip(self.field("/proc/self/status", "Gid:", 1))
    }

    /// What a tmpfs gets by default: half of the memory.
    pub(super) fn usual_shm_bytes(&self) -> Option<u64> {
        Some(self.field("/proc/meminfo", "MemTotal:", 0)?.parse::<u64>().ok()? * 512)
    }

    /// Options that give a container our own limits. An engine's defaults differ, and may be more than it can set.
    pub fn limits(&self) -> Vec<String> {
        // podman lowers its own limit of processes to this, and then cannot raise it.
        let most_processes = self.read("/proc/sys/kernel/pid_max").trim().parse().unwrap_or(u64::MAX);
        let limits = [
            ("nofile", "Max open files", u64::MAX),
            ("nproc", "Max processes", most_processes),
            ("stack", "Max stack size", u64::MAX),
            ("memlock", "Max locked memory", u64::MAX),
        ];
        let option = |(name, label, most): (&str, &str, u64)| {
            // "unlimited" is no number, and engines write it as -1.
            let value = |place| {
                Some(self.field("/proc/self/limits", label, place)?.parse().unwrap_or(most).min(most) as i64)
            };
            Some(format!("--ulimit={name}={}:{}", value(0)?, value(1)?))
        };
        limits.into_iter().filter_map(option).collect()
    }
}
