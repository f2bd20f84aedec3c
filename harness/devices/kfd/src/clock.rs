//! The GPU's clock, by which packets are timed.

/// Its rate, which is that of an MI200.
pub const KILOHERTZ: u32 = 25_000;

pub fn ticks() -> u64 {
    nanoseconds(libc::CLOCK_MONOTONIC_RAW) / u64::from(1_000_000 / KILOHERTZ)
}

/// Reads one of the host's clocks.
pub fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` outlives the call.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
