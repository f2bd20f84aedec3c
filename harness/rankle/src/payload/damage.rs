//! Detects a damaged file of the payload, which would crash a rank and get its stack blamed.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Whether `name` is in `folder`, and can be used. It costs a few system calls.
pub fn is_intact(folder: &Path, name: &str) -> bool {
    let Ok(mut file) = File::open(folder.join(name)) else { return false };
    let mut header = [0; 64];
    let Ok(metadata) = file.read_exact(&mut header).and_then(|()| file.metadata()) else { return false };
    let is_program = name.starts_with("rankle-");
    elf_length(&header).is_some_and(|length| length <= metadata.len())
        && (!is_program || metadata.permissions().mode() & 0o111 != 0)
        && !rankle_toolchain::inventory::has_changed(folder, name.as_ref(), &metadata)
}

/// Returns where a 64-bit ELF file's section table ends. Linkers put that last, so any truncation shows.
fn elf_length(header: &[u8; 64]) -> Option<u64> {
    let start = u64::from_le_bytes(*header[0x28..].first_chunk()?);
    let [size, count] = [0x3a, 0x3c].map(|at| u64::from(u16::from_le_bytes([header[at], header[at + 1]])));
    start.checked_add(size * count).filter(|_| header.starts_with(b"\x7fELF\x02\x01"))
}
