//! Whether anybody uses a port that a fault occupies. If nobody does, the fault has changed nothing.

use std::sync::OnceLock;

use rankle_protocol::event::Event;
use rankle_protocol::layout::PORTS_VARIABLE;

use super::{RealCall, emit, hooks};
use crate::rank::Quota;
use crate::thread::Errno;

hooks! {
    bind => |words, real| use_address("bind", words, real);
    connect => |words, real| use_address("connect", words, real);
}

/// Each port, with its fault.
static OCCUPIED: OnceLock<Vec<(u16, usize)>> = OnceLock::new();

pub fn start() {
    let pair =
        |text: &str| text.split_once(':').and_then(|(port, fault)| port.parse().ok().zip(fault.parse().ok()));
    OCCUPIED.get_or_init(|| {
        std::env::var(PORTS_VARIABLE).unwrap_or_default().split(',').filter_map(pair).collect()
    });
}

/// # Safety
/// The words are a socket, an address and its length.
unsafe fn use_address(call: &str, words @ [_, address, length, _]: [usize; 4], real: RealCall) -> usize {
    static USES: Quota = Quota::new();
    let result = real(words);
    let errno =
        if result as i32 == 0 { 0 } else { std::io::Error::last_os_error().raw_os_error().unwrap_or(0) };
    let is_readable = errno != libc::EFAULT && address != 0 && length as u32 >= 4;
    for (port, fault) in OCCUPIED.get().into_iter().flatten().filter(|_| is_readable) {
        // SAFETY: the address is that long. Both of the internet's kinds start with their family and port.
        let [family, used] = unsafe { (address as *const [u16; 2]).read_unaligned() };
        if [libc::AF_INET, libc::AF_INET6].contains(&family.into())
            && u16::from_be(used) == *port
            && USES.take()
        {
            let _errno = Errno::save();
            emit(&Event::PortUsed { fault: *fault, call: call.into(), errno });
        }
    }
    result
}
