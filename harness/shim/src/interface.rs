//! TAP interfaces: virtual Ethernet interfaces whose frames we read and write through a file descriptor.

use std::fs::File;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, Result};
use rankle_protocol::node::TAP_DEVICE;
use rustix::net::{AddressFamily, SocketFlags, SocketType};

/// The MTU of jumbo frames, which is usual on cluster fabrics.
pub const MTU: usize = 9000;

pub struct Interface {
    name: &'static str,
    /// Reads the frames that the host sends, and writes those that it receives.
    pub wire: File,
    /// A socket in the interface's network namespace, through which it can be configured from outside.
    control: OwnedFd,
}

impl Interface {
    /// Creates an interface in this thread's network namespace. Its MAC address ends in the bytes of `address`.
    pub fn create(name: &'static str, address: Ipv4Addr) -> Result<Self> {
        let wire = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(TAP_DEVICE);
        let wire = wire.with_context(|| format!("cannot open {TAP_DEVICE}"))?;
        let control =
            rustix::net::socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
        let interface = Self { name, wire, control };
        interface.configure(address).with_context(|| format!("cannot set the interface {name} up"))?;
        Ok(interface)
    }

    fn configure(&self, address: Ipv4Addr) -> io::Result<()> {
        let kind = (libc::IFF_TAP | libc::IFF_NO_PI) as _;
        request(&self.wire, libc::TUNSETIFF as _, self.name, |it| it.ifru_flags = kind)?;
        // In a `sockaddr`, a MAC address starts where an IPv4 address has its port.
        let set = |code, family: u16, start: [u8; 2], rest: Ipv4Addr| {
            let mut value = libc::sockaddr { sa_family: family, sa_data: [0; 14] };
            let bytes = start.into_iter().chain(rest.octets());
            value.sa_data.iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte as _);
            request(&self.control, code, self.name, |it| it.ifru_addr = value)
        };
        set(libc::SIOCSIFHWADDR, libc::ARPHRD_ETHER, [2, 0], address)?;
        set(libc::SIOCSIFADDR, libc::AF_INET as _, [0, 0], address)?;
        set(libc::SIOCSIFNETMASK, libc::AF_INET as _, [0, 0], Ipv4Addr::new(255, 255, 255, 0))?;
        request(&self.control, libc::SIOCSIFMTU, self.name, |it| it.ifru_mtu = MTU as _)?;
        self.set_up(true)
    }

    pub fn set_up(&self, up: bool) -> io::Result<()> {
        set_up(&self.control, self.name, up)
    }
}

/// Brings the interface `name` up or down, in the namespace that `socket` was made in.
pub fn set_up(socket: impl AsFd, name: &str, up: bool) -> io::Result<()> {
    let flags = if up { libc::IFF_UP | libc::IFF_RUNNING } else { 0 };
    request(socket, libc::SIOCSIFFLAGS, name, |it| it.ifru_flags = flags as _)
}

fn request(
    target: impl AsFd,
    code: libc::c_ulong,
    name: &str,
    fill: impl FnOnce(&mut libc::__c_anonymous_ifr_ifru),
) -> io::Result<()> {
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name.iter_mut().zip(name.bytes()).for_each(|(place, byte)| *place = byte as _);
    fill(&mut request.ifr_ifru);
    // SAFETY: each of our codes takes an `ifreq`, and this one outlives the call.
    match unsafe { libc::ioctl(target.as_fd().as_raw_fd(), code as _, &raw mut request) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
