//! The bytes that workloads send. None is 0, which is what untouched memory holds.

/// What `sender` puts in `round`, by index.
pub fn put(sender: u32, round: u32) -> impl Fn(usize) -> u8 {
    move |index| 1 + ((sender as usize * 31 + round as usize * 7 + index) % 255) as u8
}

/// The message with this number, by index. Its period is long, so that a misplaced fragment shows.
pub fn message(number: usize) -> impl Fn(usize) -> u8 {
    move |index| 1 + ((index + index / 251 + 7 * number) % 255) as u8
}
