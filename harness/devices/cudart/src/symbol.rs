//! `__device__` and `__constant__` variables, which programs know by the addresses of their stand-ins on the host.

use rankle_device_model::ffi::{Out, export};

use crate::device::in_context;
use crate::driver::driver;
use crate::handles::Stream;
use crate::registration;
use crate::status::{Code, Status};

export! {
    address as cudaGetSymbolAddress,
    size as cudaGetSymbolSize,
    copy_to as cudaMemcpyToSymbol cudaMemcpyToSymbol_ptds,
    copy_from as cudaMemcpyFromSymbol cudaMemcpyFromSymbol_ptds,
    copy_to_on as cudaMemcpyToSymbolAsync cudaMemcpyToSymbolAsync_ptsz,
    copy_from_on as cudaMemcpyFromSymbolAsync cudaMemcpyFromSymbolAsync_ptsz,
}

/// The variable's address and size, in the current context.
fn variable(on_host: usize) -> Status<(usize, usize)> {
    let ((module, name), mut address, mut bytes) = (registration::find(on_host, Code::InvalidSymbol)?, 0, 0);
    driver!(cuModuleGetGlobal_v2(&raw mut address, &raw mut bytes, module, name)).map(|()| (address, bytes))
}

/// Calls `copy` with the address of a part of the variable. The addresses tell a copy's direction.
fn with_part(on_host: usize, bytes: usize, offset: usize, copy: impl FnOnce(usize) -> Status) -> Status {
    in_context(|| {
        let (address, size) = variable(on_host)?;
        if offset.saturating_add(bytes) > size { Err(Code::InvalidValue) } else { copy(address + offset) }
    })
}

extern "C" fn address(result: Out<usize>, on_host: usize) -> Status {
    in_context(|| Ok(result.set(variable(on_host)?.0)?))
}

extern "C" fn size(result: Out<usize>, on_host: usize) -> Status {
    in_context(|| Ok(result.set(variable(on_host)?.1)?))
}

extern "C" fn copy_to(on_host: usize, from: usize, bytes: usize, offset: usize) -> Status {
    with_part(on_host, bytes, offset, |to| driver!(cuMemcpy(to, from, bytes)))
}

extern "C" fn copy_from(to: usize, on_host: usize, bytes: usize, offset: usize) -> Status {
    with_part(on_host, bytes, offset, |from| driver!(cuMemcpy(to, from, bytes)))
}

extern "C" fn copy_to_on(
    on_host: usize,
    from: usize,
    bytes: usize,
    offset: usize,
    _: i32,
    stream: Stream,
) -> Status {
    with_part(on_host, bytes, offset, |to| driver!(cuMemcpyAsync(to, from, bytes, stream)))
}

extern "C" fn copy_from_on(
    to: usize,
    on_host: usize,
    bytes: usize,
    offset: usize,
    _: i32,
    stream: Stream,
) -> Status {
    with_part(on_host, bytes, offset, |from| driver!(cuMemcpyAsync(to, from, bytes, stream)))
}
