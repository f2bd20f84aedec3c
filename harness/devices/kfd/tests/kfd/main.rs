//! The virtual kernel driver, driven through libc as ROCr drives it. Arguments are written as the words of Linux's
//! headers, apart from the driver's own structs.

mod driver;
mod events;
mod files;
mod memory;
mod packets;
mod sharing;
