//! A kernel's name. A dispatch has only its address, but loaders copy a code object's header and symbols with its code.

use std::sync::Arc;

use rankle_kernels::{Device, GlobalMemory};

use crate::run::read_global;

const PAGE: u64 = 4096;
const ELF_MAGIC: u64 = u32::from_le_bytes(*b"\x7fELF") as u64;

/// The type of the dynamic segment, and the tags of its string and symbol tables.
const DYNAMIC: u64 = 2;
const STRINGS: u64 = 5;
const SYMBOLS: u64 = 6;

/// The symbol of the kernel whose descriptor is at `address`, or else that address.
pub fn kernel_name(device: Arc<dyn Device>, address: u64) -> String {
    let mut memory = GlobalMemory::new(device);
    let name = search(address, &mut |address, bytes| read_global(&mut memory, address, bytes).ok());
    name.unwrap_or_else(|| format!("at {address:#x}"))
}

/// Each walk ends at the latest where the memory does.
fn search(address: u64, read: &mut dyn FnMut(u64, usize) -> Option<u64>) -> Option<String> {
    let mut start = address / PAGE * PAGE;
    while read(start, 4)? != ELF_MAGIC {
        start = start.checked_sub(PAGE)?;
    }
    let mut read = |offset: u64, bytes| read(start.checked_add(offset)?, bytes);
    // The value at `wanted` in the first entry of a table whose `key` has the `expected` value.
    let mut look_up = |mut entry: u64, entry_bytes: u64, (key, key_bytes, expected), (wanted, bytes)| {
        while read(entry.checked_add(key)?, key_bytes)? != expected {
            entry += entry_bytes;
        }
        read(entry + wanted, bytes)
    };
    let segments = look_up(0, 0, (0, 4, ELF_MAGIC), (32, 8))?;
    let dynamic = look_up(segments, 56, (0, 4, DYNAMIC), (16, 8))?;
    let [strings, symbols] = [STRINGS, SYMBOLS].map(|tag| look_up(dynamic, 16, (0, 8, tag), (8, 8)));
    let name = strings?.checked_add(look_up(symbols?, 24, (8, 8, address - start), (0, 4))?)?;
    let name: Vec<u8> =
        (name..).map_while(|at| read(at, 1).filter(|&byte| byte != 0)).map(|byte| byte as u8).collect();
    Some(String::from_utf8_lossy(name.strip_suffix(b".kd")?).into_owned())
}
