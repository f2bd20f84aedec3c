//! Which processes use the network, and whether any uses a port that a fault occupies.
//!
//! If none does, the fault has changed nothing. And for a program with no other stack, sockets are the stack.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::event::Event;
use rankle_protocol::journal::Journal;
use rankle_protocol::layout::PORTS_VARIABLE;

use super::{FILES, RealCall, emit, hooks};
use crate::rank::{Quota, ThisRank};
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
    if errno == libc::EFAULT || address == 0 || (length as u32) < 4 {
        return result;
    }
    // SAFETY: the address is that long. Both of the internet's kinds start with their family and port.
    let [family, port] = unsafe { (address as *const [u16; 2]).read_unaligned() };
    if [libc::AF_INET, libc::AF_INET6].contains(&family.into()) {
        let (_errno, port) = (Errno::save(), u16::from_be(port));
        let fault = OCCUPIED.get().into_iter().flatten().find(|it| it.0 == port).map(|it| it.1);
        fault
            .filter(|_| USES.take())
            .inspect(|&fault| emit(&Event::PortUsed { fault, call: call.into(), errno }));
        // A script may probe for a server until that is up, and its tool then fails rightly.
        if errno == 0 || call == "bind" {
            note_caller();
        }
    }
    result
}

fn note_caller() {
    static NOTED: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    if ThisRank::joined().is_none() && NOTED.swap(process, Relaxed) != process {
        let path = FILES.get().map(|files| Path::new(OsStr::from_bytes(files.journal.to_bytes())));
        path.and_then(|path| Journal::open(path).ok()).inspect(|journal| journal.note_caller(process));
    }
}
