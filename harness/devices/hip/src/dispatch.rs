//! What a kernel is given when it starts: its arguments, and the packet that describes its launch.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;

use rankle_code_object::Kernel;
use rankle_device_model::{KernelFault, Task};
use rankle_gfx90a::Dispatch;
use rankle_kernels::{Device, Direction, Fault, Window};

use crate::function::Function;
use crate::hsa::hsa_rankle_kernel_memory;
use crate::status::{Code, Status, require};

/// The size of a packet, and of the largest scalar load, which may reach past the last argument.
const LINE_BYTES: usize = 64;

/// The hidden arguments for services of the host point here, where no process has memory.
const HOST_SERVICES: Range<usize> = 0x7000 << 48..0x7001 << 48;

pub type Pointers = *const *const u8;

pub struct Shape {
    /// The work-items of the whole launch.
    pub grid: [u32; 3],
    pub workgroup: [u16; 3],
    pub dynamic_shared: u32,
}

/// The two ways in which a program passes arguments. It may use one of them.
pub struct Arguments {
    /// A pointer to each argument.
    pub each: Pointers,
    /// Keys and values, which name a buffer in which the program has laid them all out.
    pub extra: Pointers,
}

impl Shape {
    fn dimensions(&self) -> u16 {
        self.grid.iter().rposition(|&size| size > 1).map_or(1, |axis| axis as u16 + 1)
    }

    /// The value of a hidden argument of this `kind`.
    fn hidden(&self, kind: &str) -> u64 {
        let axis = ["_x", "_y", "_z"]
            .iter()
            .enumerate()
            .find_map(|(axis, end)| Some((kind.strip_suffix(end)?, axis)));
        let (kind, axis) = axis.unwrap_or((kind, 0));
        let (grid, workgroup) = (u64::from(self.grid[axis]), u64::from(self.workgroup[axis]));
        match kind {
            "block_count" => grid / workgroup,
            "group_size" => workgroup,
            "remainder" => grid % workgroup,
            "grid_dims" => self.dimensions().into(),
            "dynamic_lds_size" => self.dynamic_shared.into(),
            "hostcall_buffer" | "printf_buffer" | "heap_v1" => HOST_SERVICES.start as u64,
            _ => 0,
        }
    }
}

impl Arguments {
    /// Copies the program's arguments to their places, and adds the hidden ones.
    ///
    /// # Safety
    /// The arguments must be those of `kernel`.
    pub unsafe fn lay_out(&self, kernel: &Kernel, shape: &Shape) -> Status<Vec<u8>> {
        let mut bytes = vec![0; kernel.argument_bytes];
        let mut put = |place: &Range<usize>, value: &[u8]| {
            let length = place.len().min(value.len());
            bytes[place.start..][..length].copy_from_slice(&value[..length]);
        };
        if self.extra.is_null() {
            for (index, argument) in kernel.arguments.iter().filter(|it| it.hidden.is_none()).enumerate() {
                require(!self.each.is_null())?;
                // SAFETY: the list has a pointer for each argument.
                let value = unsafe { *self.each.add(index) };
                require(!value.is_null())?;
                // SAFETY: it points to a value of the argument's type.
                put(&argument.place, unsafe { std::slice::from_raw_parts(value, argument.place.len()) });
            }
        } else {
            require(self.each.is_null())?;
            // SAFETY: the caller vouches for the list.
            put(&(0..kernel.argument_bytes), unsafe { self.packed() }?);
        }
        for argument in &kernel.arguments {
            if let Some(kind) = &argument.hidden {
                put(&argument.place, &shape.hidden(kind).to_le_bytes());
            }
        }
        Ok(bytes)
    }

    /// HIP takes the keys of `extra` in one order only.
    unsafe fn packed(&self) -> Status<&[u8]> {
        const BUFFER_POINTER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        const END: usize = 3;
        // SAFETY: the list is read up to its first unexpected key, and its values are what their keys say.
        unsafe {
            let item = |index| *self.extra.add(index);
            let keys = [(0, BUFFER_POINTER), (2, BUFFER_SIZE), (4, END)];
            if keys.into_iter().any(|(index, key)| item(index) as usize != key)
                || item(1).is_null()
                || item(3).is_null()
            {
                return Err(Code::InvalidValue);
            }
            Ok(std::slice::from_raw_parts(item(1), item(3).cast::<usize>().read_unaligned()))
        }
    }
}

/// The memory of one launch. It keeps the kernel's module loaded.
struct Launch {
    /// A kernel may write to its arguments.
    buffer: Vec<AtomicU8>,
    others: Arc<dyn Device>,
    _function: Function,
}

impl Device for Launch {
    fn open_window(
        &self,
        address: usize,
        bytes: usize,
        direction: Direction,
    ) -> rankle_kernels::Result<Window> {
        let own = self.buffer.as_ptr_range();
        let own = own.start as usize..own.end as usize;
        if own.contains(&address) && bytes <= own.end - address {
            // SAFETY: the kernel keeps this device for longer than its windows.
            return Ok(unsafe { Window::in_place(own) });
        }
        if HOST_SERVICES.contains(&address) {
            return Err(Fault::unsupported(
                "it calls the host, as `printf`, `malloc` and a failed `assert` do",
            ));
        }
        self.others.open_window(address, bytes, direction)
    }
}

/// Makes the task that runs a kernel with the result of [`Arguments::lay_out`].
pub fn task(
    function: Function,
    shape: &Shape,
    arguments: &[u8],
    seed: u64,
) -> Result<Box<dyn Task>, Box<KernelFault>> {
    // The packet is at the first whole line, and the arguments follow it.
    let mut buffer = Vec::<AtomicU8>::with_capacity(arguments.len() + 3 * LINE_BYTES);
    let packet = (buffer.as_ptr() as usize).next_multiple_of(LINE_BYTES);
    let dispatch = Dispatch {
        grid: shape.grid,
        workgroup: shape.workgroup,
        group_bytes: function.kernel.group_bytes.saturating_add(shape.dynamic_shared),
        kernel_object: function.kernel.descriptor as u64,
        arguments: (packet + LINE_BYTES) as u64,
        packet: packet as u64,
    };
    let padding = &[0; LINE_BYTES][..packet - buffer.as_ptr() as usize];
    let encoded = encode(&dispatch, shape.dimensions(), function.kernel.private_bytes);
    buffer.extend([padding, &encoded, arguments, &[0; LINE_BYTES]].concat().into_iter().map(AtomicU8::new));
    dispatch.start(Arc::new(Launch { buffer, others: hsa_rankle_kernel_memory(), _function: function }), seed)
}

/// The bytes of an `hsa_kernel_dispatch_packet_t`.
fn encode(dispatch: &Dispatch, dimensions: u16, private_bytes: u32) -> Vec<u8> {
    const KERNEL_DISPATCH: u16 = 2;
    let ([width, height, depth], [x, y, z]) = (dispatch.workgroup, dispatch.grid);
    let halves = [KERNEL_DISPATCH, dimensions, width, height, depth, 0].map(u16::to_le_bytes);
    let words = [x, y, z, private_bytes, dispatch.group_bytes].map(u32::to_le_bytes);
    let addresses = [dispatch.kernel_object, dispatch.arguments, 0, 0].map(u64::to_le_bytes);
    [halves.as_flattened(), words.as_flattened(), addresses.as_flattened()].concat()
}
