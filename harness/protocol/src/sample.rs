//! What a rank holds at the end of a round.

use std::collections::BTreeMap;
use std::fs;

use serde::{Deserialize, Serialize};

/// The function that `inject` exports for a program to end a round. Its one argument is the size
/// of the round's buffer in bytes, or 0.
pub const END_ROUND: &std::ffi::CStr = c"rankle_end_round";

crate::named_enum! {
    /// Something that can leak.
    #[non_exhaustive]
    pub enum Resource as "resource" {
        /// Bytes that `malloc` has handed out.
        Heap = "heap",
        /// Resident bytes.
        Rss = "rss",
        /// Bytes in use on the rank's GPU or NPU.
        Device = "device",
        /// Bytes of host memory that are pinned or registered with a device's driver.
        Pinned = "pinned",
        /// Bytes of managed memory, which moves between the host and a GPU.
        Managed = "managed",
        /// Bytes left in `/dev/shm` after the job.
        Shm = "shm",
        /// Open descriptors.
        Fds = "fds",
        /// Memory mappings.
        Maps = "maps",
        /// Threads.
        Threads = "threads",
    }
}

impl Resource {
    /// All that is sampled in the rank's own process.
    pub const OF_PROCESS: [Self; 5] = [Self::Heap, Self::Rss, Self::Fds, Self::Maps, Self::Threads];

    /// All that is sampled through a device's driver.
    pub const OF_DRIVER: [Self; 3] = [Self::Device, Self::Pinned, Self::Managed];

    /// Whether it is measured in bytes rather than counted.
    pub const fn is_bytes(self) -> bool {
        !matches!(self, Self::Fds | Self::Maps | Self::Threads)
    }

    /// An amount of it, for people to read.
    pub fn amount(self, amount: u64) -> String {
        if self.is_bytes() { crate::units::Bytes(amount).rounded() } else { amount.to_string() }
    }
}

/// One rank's holdings after one round. What could not be measured is absent, never zero.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The round that ended, from 1.
    pub round: u64,
    /// The size of the round's buffer, where buffers vary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buffer: Option<u64>,
    /// The amounts held.
    pub held: BTreeMap<Resource, u64>,
    /// The rank's device, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<crate::device::DeviceSample>,
    /// Further devices on which the rank has allocated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_devices: Vec<crate::device::DeviceSample>,
}

impl Sample {
    /// Measures this process.
    pub fn take(round: u64) -> Self {
        // First, while the sampler itself holds nothing.
        let heap = heap_in_use();
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let field = |name: &str| -> Option<u64> {
            let line = status.lines().find_map(|line| line.strip_prefix(name))?;
            line.split_whitespace().next()?.parse().ok()
        };
        let maps = fs::read("/proc/self/maps").ok();
        let readings = [
            (Resource::Heap, heap),
            (Resource::Rss, field("VmRSS:").map(|kib| kib << 10)),
            (Resource::Threads, field("Threads:")),
            // The listing includes its own descriptor.
            (
                Resource::Fds,
                fs::read_dir("/proc/self/fd").ok().map(|fds| (fds.count() as u64).saturating_sub(1)),
            ),
            (Resource::Maps, maps.map(|maps| maps.split(|byte| *byte == b'\n').count() as u64 - 1)),
        ];
        let held = readings.into_iter().filter_map(|(resource, value)| Some((resource, value?)));
        Self { round, held: held.collect(), ..Self::default() }
    }

    /// Each device that was measured, with the bytes in use on it.
    pub fn devices(&self) -> impl Iterator<Item = (u64, &crate::device::DeviceSample)> {
        let current = self.held.get(&Resource::Device).copied().zip(self.device.as_ref());
        current.into_iter().chain(self.other_devices.iter().map(|device| (device.used, device)))
    }

    /// Whether to sample after `round`. Long runs are thinned to 512 samples per doubling.
    pub fn is_due(round: u64) -> bool {
        round.is_multiple_of(1 << (round / 512).checked_ilog2().unwrap_or(0))
    }
}

/// glibc's count of the bytes in use; `None` where another allocator has taken over.
fn heap_in_use() -> Option<u64> {
    #[repr(C)]
    struct Mallinfo2([usize; 10]);
    const MAPPED: usize = 4;
    const IN_ARENAS: usize = 7;

    // Looked up at run time because it is newer than the oldest glibc that we support.
    // SAFETY: the name is a C string.
    let wide = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"mallinfo2".as_ptr()) };
    let bytes = if wide.is_null() {
        // SAFETY: `mallinfo` takes no arguments.
        let info = unsafe { libc::mallinfo() };
        u64::from(info.hblkhd.cast_unsigned()) + u64::from(info.uordblks.cast_unsigned())
    } else {
        // SAFETY: `mallinfo2` takes no arguments and returns ten `size_t`s.
        let info = unsafe { std::mem::transmute::<*mut libc::c_void, extern "C" fn() -> Mallinfo2>(wide)() };
        (info.0[MAPPED] + info.0[IN_ARENAS]) as u64
    };
    (bytes > 0).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_sees_what_the_process_takes() {
        // Far more than the tests that run beside this one give back.
        let before = Sample::take(1).held;
        let _memory = std::hint::black_box(vec![1_u8; 128 << 20]);
        let _files: Vec<_> = (0..50).map(|_| fs::File::open("/dev/null").unwrap()).collect();
        let after = Sample::take(2).held;
        assert!(after[&Resource::Heap] > before[&Resource::Heap] + (64 << 20));
        assert!(after[&Resource::Rss] > before[&Resource::Rss] + (64 << 20));
        assert!(after[&Resource::Fds] > before[&Resource::Fds] + 25);
    }

    #[test]
    fn long_runs_are_thinned() {
        let due = |rounds: u64| (1..=rounds).filter(|round| Sample::is_due(*round)).count();
        assert_eq!(due(1000), 1000);
        assert_eq!(due(1 << 20), 6144);
    }
}
