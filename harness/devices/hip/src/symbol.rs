//! `__device__` and `__constant__` variables, which programs know by the addresses of their stand-ins on the host.

use rankle_device_model::ffi::{Out, export};

use crate::copy::{copy_directed, copy_directed_on};
use crate::registration::variable;
use crate::status::{Status, recorded, require};
use crate::stream::{NULL, PER_THREAD};

export! {
    address as hipGetSymbolAddress,
    size as hipGetSymbolSize,
    write::<NULL> as hipMemcpyToSymbol,
    write::<PER_THREAD> as hipMemcpyToSymbol_spt,
    write_on::<NULL> as hipMemcpyToSymbolAsync,
    write_on::<PER_THREAD> as hipMemcpyToSymbolAsync_spt,
    read::<NULL> as hipMemcpyFromSymbol,
    read::<PER_THREAD> as hipMemcpyFromSymbol_spt,
    read_on::<NULL> as hipMemcpyFromSymbolAsync,
    read_on::<PER_THREAD> as hipMemcpyFromSymbolAsync_spt,
}

/// The address of `bytes` at `offset` in a variable.
fn part(symbol: usize, offset: usize, bytes: usize) -> Status<usize> {
    let variable = variable(symbol)?;
    require(offset.saturating_add(bytes) <= variable.len()).map(|()| variable.start + offset)
}

extern "C" fn address(address: Out<usize>, symbol: usize) -> Status {
    recorded(|| Ok(address.set(variable(symbol)?.start)?))
}

extern "C" fn size(bytes: Out<usize>, symbol: usize) -> Status {
    recorded(|| Ok(bytes.set(variable(symbol)?.len())?))
}

extern "C" fn write<const DEFAULT: usize>(
    symbol: usize,
    from: usize,
    bytes: usize,
    offset: usize,
    direction: u32,
) -> Status {
    recorded(|| copy_directed::<DEFAULT>(part(symbol, offset, bytes)?, from, bytes, direction))
}

extern "C" fn write_on<const DEFAULT: usize>(
    symbol: usize,
    from: usize,
    bytes: usize,
    offset: usize,
    direction: u32,
    stream: usize,
) -> Status {
    recorded(|| copy_directed_on::<DEFAULT>(part(symbol, offset, bytes)?, from, bytes, direction, stream))
}

extern "C" fn read<const DEFAULT: usize>(
    to: usize,
    symbol: usize,
    bytes: usize,
    offset: usize,
    direction: u32,
) -> Status {
    recorded(|| copy_directed::<DEFAULT>(to, part(symbol, offset, bytes)?, bytes, direction))
}

extern "C" fn read_on<const DEFAULT: usize>(
    to: usize,
    symbol: usize,
    bytes: usize,
    offset: usize,
    direction: u32,
    stream: usize,
) -> Status {
    recorded(|| copy_directed_on::<DEFAULT>(to, part(symbol, offset, bytes)?, bytes, direction, stream))
}
