//! A launch, and the state in which its waves begin. LLVM's "AMDGPU backend" guide specifies that.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use rankle_device_model::{KernelFault, KernelFaultKind, Task};
use rankle_kernels::{Device, Fault, GlobalMemory, Grid, Kernel, Result, Surroundings, Turn};

use crate::lanes::{LANES, Mask};
use crate::operand::EXEC;
use crate::run::{Code, Registers, SWIZZLED, Wave, WaveTurn, Workspace, read_global};
use crate::symbol::kernel_name;

const MOST_WORK_ITEMS: u64 = 1024;
const MOST_LDS_BYTES: u32 = 64 << 10;

/// The hardware gives out LDS in pieces of this size.
const LDS_GRANULE: u32 = 512;

/// Offsets in a kernel's descriptor.
const FIXED_LDS_BYTES: u64 = 0;
const FIXED_SCRATCH_BYTES: u64 = 4;
const ENTRY_OFFSET: u64 = 16;
const RESOURCES: u64 = 52;
const PROPERTIES: u64 = 56;
const PRELOADED_ARGUMENTS: u64 = 58;

/// A kernel that wants its arguments in registers begins with this much code for firmware that cannot give them.
const PRELOAD_PROLOGUE_BYTES: u64 = 256;

/// What an AQL kernel dispatch packet asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dispatch {
    /// The work-items of the whole launch, in x, y and z. The last workgroup may be partial.
    pub grid: [u32; 3],
    /// The work-items of a workgroup.
    pub workgroup: [u16; 3],
    /// The bytes of LDS of a workgroup, the fixed and the dynamic ones together.
    pub group_bytes: u32,
    /// The address of the kernel's descriptor, in a loaded code object.
    pub kernel_object: u64,
    /// The address of its arguments.
    pub arguments: u64,
    /// The address of the packet itself, from which kernels read their sizes.
    pub packet: u64,
}

impl Dispatch {
    /// Makes the task for a stream. `seed` chooses the order of waves.
    ///
    /// The kernel reaches its code, its arguments and the packet through `device`, like any other memory. The
    /// interpreter provides LDS and scratch memory itself.
    pub fn start(
        self,
        device: Arc<dyn Device>,
        seed: u64,
    ) -> std::result::Result<Box<dyn Task>, Box<KernelFault>> {
        match Launch::new(self, device.clone()) {
            Ok(launch) => Ok(Box::new(Grid::new(launch, device, seed))),
            Err(fault) => Err(fault.in_kernel(&kernel_name(device, self.kernel_object))),
        }
    }

    fn workgroups(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.grid[axis].div_ceil(self.workgroup[axis].into()).into())
    }
}

struct Launch {
    dispatch: Dispatch,
    device: Arc<dyn Device>,
    entry: u64,
    lds_bytes: usize,
    /// The first scalar registers, which are the same in every wave.
    user_registers: Vec<u32>,
    /// The descriptor's word that says which of a workgroup's coordinates follow those.
    resources: u32,
    /// Finding it takes a search, which only a fault needs.
    name: OnceCell<String>,
    shared_by_waves: RefCell<(Code, Box<Workspace>)>,
}

impl Launch {
    fn new(dispatch: Dispatch, device: Arc<dyn Device>) -> Result<Self> {
        let mut memory = GlobalMemory::new(device.clone());
        let mut field =
            |offset, bytes| read_global(&mut memory, dispatch.kernel_object.wrapping_add(offset), bytes);
        let lds_bytes = dispatch.group_bytes.max(field(FIXED_LDS_BYTES, 4)? as u32);
        let work_items: u64 = dispatch.workgroup.map(u64::from).iter().product();
        if !(1..=MOST_WORK_ITEMS).contains(&work_items) || lds_bytes > MOST_LDS_BYTES {
            let detail = format!(
                "was launched with {work_items} work-items and {lds_bytes} B of LDS in a workgroup, which can have 1 \
                 to {MOST_WORK_ITEMS} and up to {MOST_LDS_BYTES} B"
            );
            return Err(Fault::new(KernelFaultKind::Trap, detail));
        }
        let mut entry = dispatch.kernel_object.wrapping_add(field(ENTRY_OFFSET, 8)?);
        let (resources, properties) = (field(RESOURCES, 4)? as u32, field(PROPERTIES, 2)?);
        let (preloaded, scratch_bytes) = (field(PRELOADED_ARGUMENTS, 2)?, field(FIXED_SCRATCH_BYTES, 4)?);

        let pair = |value: u64| [value as u32, (value >> 32) as u32];
        // Each wave has scratch of its own, so that begins at zero. The queue and the dispatch have no numbers here.
        let offered: [&[u32]; 7] = [
            &[0, SWIZZLED, u32::MAX, 0],
            &pair(dispatch.packet),
            &pair(0),
            &pair(dispatch.arguments),
            &pair(0),
            &pair(0),
            &[scratch_bytes as u32],
        ];
        let wanted = offered.iter().zip(0..).filter(|(_, bit)| properties >> bit & 1 == 1);
        let mut user_registers: Vec<u32> = wanted.flat_map(|(words, _)| words.iter().copied()).collect();
        let (count, first) = (preloaded & 0x7f, preloaded >> 7);
        for word in first..first + count {
            user_registers
                .push(read_global(&mut memory, dispatch.arguments.wrapping_add(4 * word), 4)? as u32);
        }
        if count > 0 {
            entry = entry.wrapping_add(PRELOAD_PROLOGUE_BYTES);
        }
        user_registers.resize(resources as usize >> 1 & 31, 0);

        let lds_bytes = lds_bytes.next_multiple_of(LDS_GRANULE) as usize;
        let (name, shared_by_waves) = Default::default();
        Ok(Self { dispatch, device, entry, lds_bytes, user_registers, resources, name, shared_by_waves })
    }
}

impl Kernel for Launch {
    type Block = Vec<u8>;
    type Warp = Wave;

    fn symbol(&self) -> &str {
        self.name.get_or_init(|| kernel_name(self.device.clone(), self.dispatch.kernel_object))
    }

    fn blocks(&self) -> u64 {
        self.dispatch.workgroups().into_iter().fold(1, u64::saturating_mul)
    }

    fn start_block(&self, number: u64) -> (Vec<u8>, Vec<Wave>) {
        let ([columns, rows, _], Dispatch { grid, workgroup, .. }) =
            (self.dispatch.workgroups(), self.dispatch);
        let position =
            [number % columns, number / columns % rows, number / columns / rows].map(|index| index as u32);
        let [width, height, depth] = [0, 1, 2].map(|axis| {
            let whole = u32::from(workgroup[axis]);
            whole.min(grid[axis] - position[axis] * whole)
        });
        let mut scalars = self.user_registers.clone();
        scalars
            .extend((0..3).filter(|axis| self.resources >> (7 + axis) & 1 == 1).map(|axis| position[axis]));

        // The first vector register has a work-item's coordinates, in ten bits each.
        let rows = (0..depth).flat_map(|z| (0..height).map(move |y| z << 20 | y << 10));
        let work_items: Vec<u32> = rows.flat_map(|row| row..row + width).collect();
        let wave = |(number, work_items): (usize, &[u32])| {
            let mut registers = Registers::default();
            registers.scalar[..scalars.len()].copy_from_slice(&scalars);
            registers.set_pair(EXEC, Mask::MAX >> (LANES - work_items.len()));
            registers.make_room_for(1);
            registers.vector[0][..work_items.len()].copy_from_slice(work_items);
            Wave::new(number, self.entry, registers)
        };
        (vec![0; self.lds_bytes], work_items.chunks(LANES).enumerate().map(wave).collect())
    }

    fn run(&self, wave: &mut Wave, lds: &mut Vec<u8>, around: Surroundings) -> Result<Turn> {
        let (code, workspace) = &mut *self.shared_by_waves.borrow_mut();
        WaveTurn { wave, lds, workspace, around }.run(code)
    }
}
