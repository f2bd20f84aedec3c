//! The functions that the driver gives to kernels: `assert` and `printf`.

use std::ffi::CString;

use rankle_device_model::KernelFaultKind;
use rankle_kernels::{Direction, Extent, Fault, Result, access};

use crate::op::{Action, Call, lanes_of};
use crate::run::Machine;
use crate::run::spaces::LOCAL;

/// The action of a `call`, if the function is one of these.
pub fn named(name: &str, call: &Call) -> Option<Action> {
    let arguments = Vec::from_iter(call.arguments.iter().map(|place| place.start));
    match (name, &arguments[..]) {
        ("__assertfail", &[condition, file, line, _function, _character_size]) => {
            Some(Box::new(move |machine, _| {
                let mut thread = Thread { lane: machine.first_lane(), machine };
                let (condition, file) = (thread.text_argument(condition)?, thread.text_argument(file)?);
                let (condition, file) = (condition.to_string_lossy(), file.to_string_lossy());
                let line = thread.argument(line, 4)?;
                Err(Fault::new(
                    KernelFaultKind::Assertion,
                    format!("failed the assertion `{condition}` at {file}:{line}"),
                ))
            }))
        }
        ("vprintf", &[format, values]) => {
            let result = call.results.first().map(|place| place.start);
            Some(Box::new(move |machine, _| {
                lanes_of(machine.active)
                    .try_for_each(|lane| Thread { machine, lane }.print(format, values, result))
            }))
        }
        _ => None,
    }
}

struct Thread<'a, 'b> {
    machine: &'a mut Machine<'b>,
    lane: usize,
}

impl Thread<'_, '_> {
    fn place(&mut self, address: u64, bytes: usize, direction: Direction) -> Result<*mut u8> {
        self.machine.spaces.locate(&mut Extent::default(), self.lane, address, bytes, direction)
    }

    fn read(&mut self, address: u64, bytes: usize) -> Result<u64> {
        let place = self.place(address, bytes, Direction::Read)?;
        // SAFETY: the place has been checked.
        Ok(unsafe { access::load(place, bytes) }[0])
    }

    fn in_frame(&self, offset: usize) -> u64 {
        LOCAL + (self.machine.frame + offset) as u64
    }

    fn argument(&mut self, offset: usize, bytes: usize) -> Result<u64> {
        self.read(self.in_frame(offset), bytes)
    }

    fn text_argument(&mut self, offset: usize) -> Result<CString> {
        let address = self.argument(offset, 8)?;
        self.text(address)
    }

    fn text(&mut self, address: u64) -> Result<CString> {
        let bytes = (address..).map(|address| self.read(address, 1).map(|byte| byte as u8));
        let bytes: Vec<_> = bytes.take_while(|byte| !matches!(byte, Ok(0))).collect::<Result<_>>()?;
        Ok(CString::new(bytes).unwrap_or_default())
    }

    /// Prints through the host's `printf`, a conversion at a time, as the real driver does.
    fn print(&mut self, format: usize, values: usize, result: Option<usize>) -> Result {
        let (format, mut values) = (self.text_argument(format)?, self.argument(values, 8)?);
        let (mut rest, mut count) = (format.as_bytes(), 0);
        while !rest.is_empty() {
            let start = rest.iter().position(|&byte| byte == b'%').unwrap_or(rest.len());
            let is_flag_or_size = |byte: &&u8| byte.is_ascii_digit() || b"-+ #.*hlz".contains(byte);
            let length = rest.iter().skip(start + 1).take_while(is_flag_or_size).count();
            let piece;
            (piece, rest) = rest.split_at(rest.len().min(start + length + 2));
            let bytes = match piece[start..] {
                [] | [b'%', b'%'] => 0,
                [.., b'l' | b'z', b'd' | b'i' | b'o' | b'u' | b'x' | b'X'] | [.., b'p'] => 8,
                // With a size, the host would read wide characters.
                [.., b's'] if !piece[start..].iter().any(|byte| b"lz".contains(byte)) => 8,
                [.., b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'c'] => 4,
                [.., b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G'] => 8,
                _ => {
                    return Err(Fault::unsupported(format!(
                        "the interpreter cannot print the format {format:?}"
                    )));
                }
            };
            let mut next_value = |bytes: usize| {
                let address = values.next_multiple_of(bytes as u64);
                (values, count) = (address + bytes as u64, count + 1);
                self.read(address, bytes)
            };
            // Each `*` stands for a width or a precision among the values.
            let mut filled = piece[..start].to_vec();
            for &byte in &piece[start..] {
                match byte {
                    b'*' => filled.extend((next_value(4)? as i32).to_string().bytes()),
                    _ => filled.push(byte),
                }
            }
            let value = if bytes > 0 { next_value(bytes)? } else { 0 };
            let conversion = piece[start..].last().copied();
            let text =
                if conversion == Some(b's') && value != 0 { self.text(value)? } else { c"(null)".into() };
            let piece = CString::new(filled).unwrap_or_default();
            // SAFETY: the piece has at most one conversion, and the argument has its type.
            unsafe {
                match conversion.map(|letter| letter.to_ascii_lowercase()) {
                    Some(b's') => libc::printf(piece.as_ptr(), text.as_ptr()),
                    Some(b'a' | b'e' | b'f' | b'g') => libc::printf(piece.as_ptr(), f64::from_bits(value)),
                    _ => libc::printf(piece.as_ptr(), value),
                }
            };
        }
        if let Some(result) = result {
            let place = self.place(self.in_frame(result), 4, Direction::Write)?;
            // SAFETY: the place has been checked.
            unsafe { access::store(place, 4, [count, 0, 0, 0]) };
        }
        Ok(())
    }
}
