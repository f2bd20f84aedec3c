//! An Ethernet switch. Every frame passes through it, so a link can break at an exact byte, on any machine
//! and under any load.

use std::io::{self, Read, Write};

use rankle_protocol::event::give_up;
use rustix::event::{PollFd, PollFlags, poll};

use crate::interface::{Interface, MTU};

const HEADER: usize = 14;
/// The most frames that are forwarded from one port before the next port is served.
const BURST: usize = 64;

/// Starts a thread that forwards frames between `ports`, where `carry` allows it. A port's MAC address ends in its
/// number, counted from 1.
pub fn start(
    ports: Vec<Interface>,
    mut carry: impl FnMut(&[Interface], [usize; 2], &[u8]) -> bool + Send + 'static,
) -> io::Result<()> {
    let run = move || {
        let mut buffer = [0; HEADER + MTU];
        let mut sources = Vec::from_iter(ports.iter().map(|port| PollFd::new(&port.wire, PollFlags::IN)));
        loop {
            if let Err(error) = rustix::io::retry_on_intr(|| poll(&mut sources, None)) {
                give_up(&format!("the hosts' switch failed: {error}"));
            }
            for from in (0..ports.len()).filter(|port| !sources[*port].revents().is_empty()) {
                for _ in 0..BURST {
                    let Ok(length @ HEADER..) = (&ports[from].wire).read(&mut buffer) else { break };
                    let frame = &buffer[..length];
                    let is_for = |port: &usize| frame[0] & 1 == 1 || usize::from(frame[5]) == port + 1;
                    for to in (0..ports.len()).filter(|port| *port != from).filter(is_for) {
                        if carry(&ports, [from, to], frame) {
                            // A port that is down loses the frame, as it should.
                            let _ = (&ports[to].wire).write(frame);
                        }
                    }
                }
            }
        }
    };
    std::thread::Builder::new().spawn(run).map(drop)
}

/// Whether `frame` holds an IPv4 packet, rather than ARP or the like.
pub fn is_traffic(frame: &[u8]) -> bool {
    frame[HEADER - 2..HEADER] == [0x08, 0x00]
}
