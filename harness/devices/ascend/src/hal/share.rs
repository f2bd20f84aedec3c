//! Sharing physical memory between processes.

use rankle_device_model::Handle;
use rankle_device_model::ffi::{In, Out, export};

use super::status::{Status, refuse, require};
use crate::allocations::PhysicalHandle;
use crate::driver::Driver;

export! {
    export as halMemExportToShareableHandleV2,
    import as halMemImportFromShareableHandleV2,
    shorten as halMemTransShareableHandle,
    set_attribute as halMemShareHandleSetAttribute,
}

/// `struct MemShareHandle`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Shared {
    handle: [u8; Handle::BYTES],
    zeros: [u8; 128 - Handle::BYTES],
}

/// `struct ShareHandleAttr`.
#[repr(C)]
struct Attribute {
    enabled: u32,
    reserved: [u32; 8],
}

/// Handles for one server and handles for a fabric are alike here. Descriptors are not modelled.
fn check_kind(kind: i32, call: &str) -> Status {
    if (0..=1).contains(&kind) { Ok(()) } else { refuse(&format!("{call}(handle type {kind})")) }
}

extern "C" fn export(handle: PhysicalHandle, kind: i32, flags: u64, shared: Out<Shared>) -> Status {
    check_kind(kind, "halMemExportToShareableHandleV2")?;
    require(flags == 0)?;
    let shared = shared.required()?;
    Ok(shared.set(Shared { handle: Driver::lock()?.export(handle)?.to_bytes(), zeros: [0; _] })?)
}

extern "C" fn import(kind: i32, shared: In<Shared>, device: u32, handle: Out<PhysicalHandle>) -> Status {
    check_kind(kind, "halMemImportFromShareableHandleV2")?;
    let shared = Handle::from_bytes(shared.get()?.handle);
    Ok(handle.required()?.set(Driver::lock()?.import(&shared, device)?)?)
}

/// Returns the short form of a handle, which is only ever passed to `set_attribute`.
extern "C" fn shorten(kind: i32, shared: In<Shared>, server: Out<u32>, short: Out<u64>) -> Status {
    check_kind(kind, "halMemTransShareableHandle")?;
    let handle = u128::from_le_bytes(shared.get()?.handle);
    Ok(server.set(0).and(short.set(handle as u64))?)
}

/// The only attribute allows every process on the server to import, which is always allowed here.
extern "C" fn set_attribute(short: u64, attribute: i32, value: Attribute) -> Status {
    const NO_ALLOW_LIST: i32 = 0;

    require(short != 0)?;
    match (attribute, value.enabled) {
        (NO_ALLOW_LIST, 1) => Ok(()),
        (_, enabled) => refuse(&format!("halMemShareHandleSetAttribute({attribute}, {enabled})")),
    }
}
