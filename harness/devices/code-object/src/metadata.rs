//! What a code object's notes say about its kernels.

use std::ops::Range;

use crate::message_pack::Value;

/// No compiler allows a kernel more.
const MOST_ARGUMENT_BYTES: u32 = 16 << 20;

/// What a launch must know of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// Its symbol, by which programs ask for it.
    pub name: String,
    /// The address of its descriptor.
    pub descriptor: usize,
    /// Its arguments, with the program's own in the order of their declaration.
    pub arguments: Vec<Argument>,
    /// The size of the buffer that holds them.
    pub argument_bytes: usize,
    /// The LDS of a workgroup, without the dynamic part.
    pub group_bytes: u32,
    /// The scratch memory of a work-item.
    pub private_bytes: u32,
    /// The most work-items that a workgroup may have, which `__launch_bounds__` lowers.
    pub most_work_items: u32,
    /// The vector registers of a work-item.
    pub registers: u32,
}

/// One argument of a kernel.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Argument {
    /// Its bytes in the buffer of arguments.
    pub place: Range<usize>,
    /// For one that the runtime supplies, its kind without `hidden_`, as in `block_count_x`.
    pub hidden: Option<String>,
}

/// Reads the kernels in one note. Returns `None` if it is damaged, or names a symbol that `address_of` lacks.
pub fn kernels(note: &[u8], address_of: impl Fn(&str) -> Option<usize>) -> Option<Vec<Kernel>> {
    let kernel = |kernel: &Value| {
        let bytes = kernel.number(".kernarg_segment_size").filter(|&bytes| bytes <= MOST_ARGUMENT_BYTES)?;
        let arguments = kernel.list(".args").iter().map(|it| argument(it, bytes as usize));
        Some(Kernel {
            name: kernel.text(".name")?.into(),
            descriptor: address_of(kernel.text(".symbol")?)?,
            arguments: arguments.collect::<Option<_>>()?,
            argument_bytes: bytes as usize,
            group_bytes: kernel.number(".group_segment_fixed_size")?,
            private_bytes: kernel.number(".private_segment_fixed_size")?,
            most_work_items: kernel.number(".max_flat_workgroup_size")?,
            registers: kernel.number(".vgpr_count")?,
        })
    };
    Value::parse(note)?.list("amdhsa.kernels").iter().map(kernel).collect()
}

fn argument(argument: &Value, buffer_bytes: usize) -> Option<Argument> {
    let (offset, bytes) = (argument.number(".offset")? as usize, argument.number(".size")? as usize);
    let hidden = argument.text(".value_kind")?.strip_prefix("hidden_").map(String::from);
    (offset + bytes <= buffer_bytes).then_some(Argument { place: offset..offset + bytes, hidden })
}
