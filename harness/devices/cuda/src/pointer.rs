//! What a pointer is.

use std::ffi::c_void;

use rankle_device_model::ffi::{In, Out, export};
use rankle_device_model::{Kind, Region};

use crate::driver::Driver;
use crate::memory::HOST_KINDS;
use crate::objects::{ContextHandle, Ordinal};
use crate::status::{Code, Status, refuse, require};

export! {
    get_one as cuPointerGetAttribute,
    get_many as cuPointerGetAttributes,
    set as cuPointerSetAttribute,
    get_of_range as cuMemRangeGetAttribute,
}

const CONTEXT: i32 = 1;
const MEMORY_TYPE: i32 = 2;
const DEVICE_POINTER: i32 = 3;
const HOST_POINTER: i32 = 4;
const SYNC_MEMOPS: i32 = 6;
const BUFFER_ID: i32 = 7;
const IS_MANAGED: i32 = 8;
const DEVICE_ORDINAL: i32 = 9;
const IS_LEGACY_IPC_CAPABLE: i32 = 10;
const RANGE_START: i32 = 11;
const RANGE_SIZE: i32 = 12;
const MAPPED: i32 = 13;
const ALLOWED_HANDLE_TYPES: i32 = 14;
const IS_RDMA_CAPABLE: i32 = 15;
const MEMORY_POOL: i32 = 17;

const TYPE_HOST: i32 = 1;
const TYPE_DEVICE: i32 = 2;
const NO_DEVICE: Ordinal = Ordinal(-2);

enum Value {
    Int(i32),
    Word(usize),
}

impl Driver {
    /// An import from a device that this process cannot see counts for the device of its context.
    fn ordinal_of(&self, region: Region) -> Ordinal {
        let owner = region.buffer.and_then(|buffer| self.ordinal_where(|it| it.number == buffer.device));
        let context = self.contexts.get(&ContextHandle(region.context as usize));
        owner.or(context.map(|context| context.device)).unwrap_or(NO_DEVICE)
    }

    /// An address that the driver does not know has the null value of each attribute.
    fn attribute(&self, attribute: i32, address: usize) -> Status<Value> {
        let region = self.memory.find(address);
        let word = |of: &dyn Fn(Region) -> usize| Value::Word(region.map_or(0, of));
        let is = |kinds: &[Kind]| region.is_some_and(|region| kinds.contains(&region.kind));
        Ok(match attribute {
            CONTEXT => word(&|region| region.context as usize),
            MEMORY_TYPE if is(HOST_KINDS) => Value::Int(TYPE_HOST),
            MEMORY_TYPE => Value::Int(region.map_or(0, |_| TYPE_DEVICE)),
            DEVICE_POINTER => Value::Word(region.map_or(0, |_| address)),
            HOST_POINTER => {
                Value::Word(if region.is_some_and(|it| it.buffer.is_some()) { 0 } else { address })
            }
            SYNC_MEMOPS | MAPPED => Value::Int(region.is_some().into()),
            BUFFER_ID => word(&|region| region.id as usize),
            IS_MANAGED => Value::Int(is(&[Kind::Managed]).into()),
            DEVICE_ORDINAL => Value::Int(region.map_or(NO_DEVICE, |region| self.ordinal_of(region)).0),
            IS_LEGACY_IPC_CAPABLE => Value::Int(is(&[Kind::Device]).into()),
            RANGE_START => word(&|region| region.start),
            RANGE_SIZE => word(&|region| region.bytes),
            ALLOWED_HANDLE_TYPES => word(&|region| self.virtual_memory.handle_types(region.start) as usize),
            MEMORY_POOL => word(&|region| {
                self.pools
                    .iter()
                    .find(|(_, pool)| pool.contains(region.start))
                    .map_or(0, |(handle, _)| handle.0)
            }),
            IS_RDMA_CAPABLE => Value::Int(0),
            _ => return refuse(&format!("cuPointerGetAttribute({attribute})")),
        })
    }

    fn answer(&self, attribute: i32, address: usize, result: Out<c_void>) -> Status {
        Ok(match self.attribute(attribute, address)? {
            // SAFETY: this is the type of the attribute.
            Value::Int(value) => unsafe { result.cast() }.set(value),
            // SAFETY: likewise.
            Value::Word(value) => unsafe { result.cast() }.set(value),
        }?)
    }
}

/// Unlike `cuPointerGetAttributes`, this fails for host memory. Stacks use both calls to tell memory types apart.
extern "C" fn get_one(result: Out<c_void>, attribute: i32, address: usize) -> Status {
    let driver = Driver::lock()?;
    let region = driver.memory.find(address).ok_or(Code::INVALID_VALUE)?;
    require(attribute != HOST_POINTER || region.buffer.is_none())?;
    driver.answer(attribute, address, result)
}

extern "C" fn get_many(count: u32, attributes: In<i32>, results: In<Out<c_void>>, address: usize) -> Status {
    let driver = Driver::lock()?;
    (0..count as usize).try_for_each(|index| {
        // SAFETY: both arrays have `count` elements.
        let (attribute, result) = unsafe { (attributes.at(index), results.at(index)) };
        driver.answer(attribute.get()?, address, result.get()?)
    })
}

/// The only settable attribute asks for synchronous copies. The buffer's whole context then gets them.
extern "C" fn set(value: In<u8>, attribute: i32, address: usize) -> Status {
    let mut driver = Driver::lock()?;
    let region = driver.memory.find(address).ok_or(Code::INVALID_VALUE)?;
    require(attribute == SYNC_MEMOPS)?;
    // The real driver's answer, by https://github.com/openucx/ucx/issues/9895.
    if region.kind == Kind::Mapped {
        return Err(Code::NOT_SUPPORTED);
    }
    let is_wanted = value.get()? != 0;
    if let Ok(context) = driver.context(ContextHandle(region.context as usize)) {
        context.has_synchronous_buffer |= is_wanted;
    }
    Ok(())
}

/// Managed memory can be neither advised nor prefetched, so every range is as it was allocated.
extern "C" fn get_of_range(
    result: Out<i32>,
    size: usize,
    attribute: i32,
    start: usize,
    bytes: usize,
) -> Status {
    const READ_MOSTLY: i32 = 1;
    const PREFERRED_LOCATION: i32 = 2;
    const LAST_PREFETCH_LOCATION: i32 = 4;

    let driver = Driver::lock()?;
    driver.region(start, &[Kind::Managed])?;
    driver.memory.span(start, bytes)?;
    let value = match attribute {
        READ_MOSTLY => 0,
        PREFERRED_LOCATION | LAST_PREFETCH_LOCATION => NO_DEVICE.0,
        _ => return refuse(&format!("cuMemRangeGetAttribute({attribute})")),
    };
    require(size == size_of::<i32>())?;
    Ok(result.set(value)?)
}
