//! Removes colour codes and other terminal escapes from a stream.

use std::io::{self, Read};

use memchr::memchr;

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 7;

/// Text with no escape in it is not copied, which matters on a log of gigabytes.
pub(super) struct WithoutEscapes<R> {
    source: R,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Text,
    Escape,
    /// A colour or a cursor movement.
    Control,
    /// A window title or a link.
    Command,
}

impl<R> WithoutEscapes<R> {
    pub(super) fn new(source: R) -> Self {
        Self { source, state: State::Text }
    }

    /// Returns the length of what is kept.
    fn strip(&mut self, bytes: &mut [u8]) -> usize {
        let (mut next, mut kept) = (0, 0);
        while let Some(&byte) = bytes.get(next) {
            let after = match (self.state, byte) {
                (_, ESCAPE) => State::Escape,
                (State::Escape, b'[') | (State::Control, b' '..=b'?') => State::Control,
                (State::Escape, b']') => State::Command,
                (State::Escape, b' '..=b'/') => State::Escape,
                (State::Escape | State::Control, b'0'..=b'~') | (State::Command, BELL) => State::Text,
                // A sequence that was cut off must not swallow the next line.
                (State::Command, _) if byte != b'\n' => State::Command,
                _ => {
                    let length = memchr(ESCAPE, &bytes[next..]).unwrap_or(bytes.len() - next);
                    if kept != next {
                        bytes.copy_within(next..next + length, kept);
                    }
                    (next, kept, self.state) = (next + length, kept + length, State::Text);
                    continue;
                }
            };
            (next, self.state) = (next + 1, after);
        }
        kept
    }
}

impl<R: Read> Read for WithoutEscapes<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.source.read(buffer)?;
            let kept = self.strip(&mut buffer[..read]);
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}
