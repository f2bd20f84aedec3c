//! A second process on the same devices. The two talk through its standard input and output.

use std::io::{Read, Write};
use std::process::{Child, Stdio};

use rankle_device_model::RANK_VARIABLE;

use crate::this_program;

pub struct Peer(Child);

impl Peer {
    /// Starts rank 1 in `role`, gives it `message` and waits until it pauses.
    pub fn start(role: &str, message: &[u8]) -> Self {
        let mut command = this_program(role);
        command.env(RANK_VARIABLE, "1").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut peer = Self(command.spawn().unwrap());
        peer.exchange(message);
        peer
    }

    /// Lets the peer run to its next pause.
    pub fn resume(&mut self) {
        self.exchange(&[0]);
    }

    fn exchange(&mut self, message: &[u8]) {
        self.0.stdin.as_mut().unwrap().write_all(message).unwrap();
        self.0.stdout.as_mut().unwrap().read_exact(&mut [0]).expect("the peer has failed");
    }
}

/// Kills the peer, so that it has no chance to clean up.
impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// In the peer: the message that it was started with.
pub fn message<const BYTES: usize>() -> [u8; BYTES] {
    let mut message = [0; BYTES];
    std::io::stdin().read_exact(&mut message).unwrap();
    message
}

/// In the peer: lets the other process go on, and waits for it.
pub fn pause() {
    std::io::stdout().write_all(&[0]).and_then(|()| std::io::stdout().flush()).unwrap();
    message::<1>();
}
