//! Guard zones: memory beside a buffer that nothing may write.

use std::ops::Range;

/// The pattern depends on the place, so that a copy of one zone into another shows too.
fn pattern(offset: usize) -> u8 {
    0xA5 ^ (offset % 61) as u8
}

/// Marks a zone.
pub fn fill(zone: &mut [u8]) {
    for (offset, byte) in zone.iter_mut().enumerate() {
        *byte = pattern(offset);
    }
}

/// The part of a marked zone that was written, from the first changed byte to the last.
pub fn damage(zone: &[u8]) -> Option<Range<usize>> {
    let changed = |(offset, byte): (usize, &u8)| *byte != pattern(offset);
    Some(zone.iter().enumerate().position(changed)?..zone.iter().enumerate().rposition(changed)? + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_written_zone_is_damaged() {
        let mut zone = [0; 200];
        fill(&mut zone);
        assert_eq!(damage(&zone), None);
        zone[8..20].fill(0);
        assert_eq!(damage(&zone), Some(8..20));
    }
}
