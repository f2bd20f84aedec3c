//! The order of work on streams, through the calls that CUDA, HIP and ACL all have.
//!
//! A check stops a stream with a [`Gate`], so that what it sees does not depend on how fast the device is.

use std::sync::mpsc::{Receiver, Sender, channel};

pub const BYTES: usize = 4096;

pub type HostFunction = extern "C" fn(usize);

/// A vendor's calls for streams and events. Copies and fills are asynchronous and of [`BYTES`] bytes.
pub struct Streams {
    pub start: fn(),
    pub allocate: fn(usize) -> usize,
    pub allocate_pinned: fn(usize) -> usize,
    pub read: fn(usize, usize) -> Vec<u8>,
    /// Makes a stream that follows no other.
    pub create: fn() -> usize,
    /// The buffer, the value and the stream.
    pub fill: fn(usize, u8, usize),
    /// The destination on the host, the source on the device, and the stream.
    pub copy_to_host: fn(usize, usize, usize),
    pub launch_on_host: fn(usize, HostFunction, usize),
    pub is_done: fn(usize) -> bool,
    pub synchronize: fn(usize),
    /// Records a new event on a stream.
    pub record: fn(usize) -> usize,
    pub has_happened: fn(usize) -> bool,
    /// The stream, and the event that it is to wait for.
    pub wait_for_event: fn(usize, usize),
}

/// Stops a stream until it is dropped.
pub struct Gate {
    _opener: Sender<()>,
}

impl Streams {
    pub fn stop(&self, stream: usize) -> Gate {
        extern "C" fn wait(receiver: usize) {
            // SAFETY: the box was made for this one call.
            let _ = unsafe { Box::from_raw(receiver as *mut Receiver<()>) }.recv();
        }
        let (_opener, receiver) = channel();
        (self.launch_on_host)(stream, wait, Box::into_raw(Box::new(receiver)) as usize);
        Gate { _opener }
    }

    /// Starts the device, and makes a stream and a device buffer that is full of ones.
    pub fn stream_and_buffer(&self) -> (usize, usize) {
        (self.start)();
        let (stream, buffer) = ((self.create)(), (self.allocate)(BYTES));
        (self.fill)(buffer, 1, stream);
        (self.synchronize)(stream);
        (stream, buffer)
    }

    /// Pinned memory that begins with a zero.
    pub fn pinned_zero(&self) -> usize {
        let pinned = (self.allocate_pinned)(BYTES);
        // SAFETY: it has just been allocated.
        unsafe { (pinned as *mut u8).write_volatile(0) };
        pinned
    }
}

/// The first byte of the result of [`Streams::pinned_zero`].
pub fn first_byte(pinned: usize) -> u8 {
    // SAFETY: checks never free pinned memory.
    unsafe { (pinned as *const u8).read_volatile() }
}

pub fn work_is_done_in_order_and_not_before_its_turn(calls: &Streams) {
    let ((stream, buffer), pinned) = (calls.stream_and_buffer(), calls.pinned_zero());
    let gate = calls.stop(stream);
    (calls.fill)(buffer, 2, stream);
    (calls.copy_to_host)(pinned, buffer, stream);
    (calls.fill)(buffer, 3, stream);
    assert_eq!(((calls.is_done)(stream), first_byte(pinned)), (false, 0));
    drop(gate);
    (calls.synchronize)(stream);
    assert_eq!(((calls.is_done)(stream), first_byte(pinned)), (true, 2));
    assert_eq!((calls.read)(buffer, BYTES), [3; BYTES]);
}

pub fn a_stopped_stream_holds_up_no_other(calls: &Streams) {
    let ((stopped, buffer), other) = (calls.stream_and_buffer(), (calls.create)());
    let _gate = calls.stop(stopped);
    (calls.fill)(buffer, 2, other);
    (calls.synchronize)(other);
    assert_eq!((calls.read)(buffer, BYTES), [2; BYTES]);
}

pub fn an_event_orders_two_streams(calls: &Streams) {
    let ((first, buffer), second, pinned) =
        (calls.stream_and_buffer(), (calls.create)(), calls.pinned_zero());
    let gate = calls.stop(first);
    (calls.fill)(buffer, 2, first);
    let event = (calls.record)(first);
    (calls.wait_for_event)(second, event);
    (calls.copy_to_host)(pinned, buffer, second);
    assert_eq!(((calls.has_happened)(event), (calls.is_done)(second)), (false, false));
    drop(gate);
    (calls.synchronize)(second);
    assert_eq!(((calls.has_happened)(event), first_byte(pinned)), (true, 2));
}
