//! Buffers with a guard zone at each end.

use std::ops::{Deref, DerefMut};

use rankle_protocol::guard;

use crate::Job;

/// The length of a guard zone, in elements. A stack that ignores a count writes as far as the peer's, so this is
/// generous.
const ZONE: usize = 1 << 14;

/// A buffer of `int`s. Its guards are checked when it is dropped, so also after an error.
pub struct Guarded<'job> {
    job: &'job Job,
    name: &'static str,
    memory: Vec<i32>,
}

impl<'job> Guarded<'job> {
    /// A buffer of `count` elements with these values.
    pub fn new(job: &'job Job, name: &'static str, count: usize, value: impl Fn(usize) -> i32) -> Self {
        let mut buffer = Self { job, name, memory: vec![0; count + 2 * ZONE] };
        buffer.zones().into_iter().for_each(guard::fill);
        buffer.fill_from(value);
        buffer
    }

    /// Sets every element.
    pub fn fill_from(&mut self, value: impl Fn(usize) -> i32) {
        self.iter_mut().enumerate().for_each(|(index, element)| *element = value(index));
    }

    fn zones(&mut self) -> [&mut [u8]; 2] {
        let count = self.len();
        let (before, rest) = self.memory.split_at_mut(ZONE);
        // SAFETY: any bytes are valid for both types.
        [before, &mut rest[count..]].map(|zone| unsafe { zone.align_to_mut().1 })
    }
}

impl Deref for Guarded<'_> {
    type Target = [i32];

    fn deref(&self) -> &[i32] {
        &self.memory[ZONE..self.memory.len() - ZONE]
    }
}

impl DerefMut for Guarded<'_> {
    fn deref_mut(&mut self) -> &mut [i32] {
        let end = self.memory.len() - ZONE;
        &mut self.memory[ZONE..end]
    }
}

impl Drop for Guarded<'_> {
    fn drop(&mut self) {
        let (job, name) = (self.job, self.name);
        for (side, zone) in ["before", "past"].into_iter().zip(self.zones()) {
            job.verify_guard(format_args!("{side} the {name}"), zone);
        }
    }
}
