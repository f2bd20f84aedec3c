//! The virtual devices hold copies back, so that a missing synchronisation shows.

use std::time::Duration;

use rankle_device_conformance::streams::{Streams, first_byte};

/// The check stands for a program that waits for the wrong stream. A machine that stalls for longer than the copy
/// is held would let it through, so there are several tries.
pub fn a_copy_waits_until_its_own_stream_is_awaited(calls: &Streams) {
    let ((stream, buffer), other) = (calls.stream_and_buffer(), (calls.create)());
    let was_held = (0..3).any(|_| {
        let [awaited, forgotten] = [(); 2].map(|()| calls.pinned_zero());
        (calls.copy_to_host)(forgotten, buffer, stream);
        (calls.copy_to_host)(awaited, buffer, other);
        (calls.synchronize)(other);
        let was_held = first_byte(forgotten) == 0;
        (calls.synchronize)(stream);
        assert_eq!([awaited, forgotten].map(first_byte), [1, 1]);
        was_held
    });
    assert!(was_held);
}

pub fn a_copy_that_nothing_waits_for_is_done_in_the_end(calls: &Streams) {
    let ((stream, buffer), pinned) = (calls.stream_and_buffer(), calls.pinned_zero());
    (calls.copy_to_host)(pinned, buffer, stream);
    while first_byte(pinned) == 0 {
        std::thread::sleep(Duration::from_millis(10));
    }
}
