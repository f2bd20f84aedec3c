//! One launch of a kernel.

use std::ops::Range;
use std::sync::Arc;

use rankle_kernels::{Grid, Kernel, Result, Surroundings, Turn};

use super::machine::Position;
use super::spaces::SharedMemory;
use super::warp::{Warp, WarpTurn};
use crate::Program;
use crate::op::{Function, LANES};

/// How many threads a launch has, and what memory they share.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The blocks, in x, y and z.
    pub grid: [u32; 3],
    /// The threads of a block, which are at most 1,024.
    pub block: [u32; 3],
    /// The bytes of dynamic shared memory of a block.
    pub dynamic_shared: u32,
}

/// A kernel with its shape and its parameters.
pub struct Launch {
    pub(crate) program: Arc<Program>,
    pub(crate) shape: Shape,
    kernel: Arc<Function>,
    /// They are kept in words, for their alignment.
    pub(crate) parameters: Vec<u64>,
}

impl Launch {
    /// Decodes the kernel, unless that was done before. Its parameters are zero.
    pub fn new(program: Arc<Program>, kernel: &str, shape: Shape) -> Result<Self> {
        let kernel = program.kernel(kernel)?;
        Ok(Self { program, shape, kernel, parameters: Vec::new() })
    }

    /// Where each parameter belongs in the bytes for [`Launch::start`].
    pub fn parameter_places(&self) -> &[Range<usize>] {
        &self.kernel.parameters
    }

    /// Makes the task for a stream. `seed` chooses the order of warps.
    pub fn start(mut self, parameters: &[u8], seed: u64) -> Grid<Self> {
        let mut bytes = parameters.to_vec();
        bytes.resize(self.kernel.parameters.last().map_or(0, |last| last.end).next_multiple_of(8), 0);
        self.parameters = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        let device = self.program.device.clone();
        Grid::new(self, device, seed)
    }
}

impl Kernel for Launch {
    type Block = SharedMemory;
    type Warp = Warp;

    fn symbol(&self) -> &str {
        &self.kernel.symbol
    }

    fn blocks(&self) -> u64 {
        self.shape.grid.map(u64::from).iter().product()
    }

    fn start_block(&self, block: u64) -> (SharedMemory, Vec<Warp>) {
        let threads = self.shape.block.iter().product::<u32>() as usize;
        let warp = |warp: usize| {
            let lanes = u32::MAX >> (LANES - LANES.min(threads - warp * LANES));
            Warp::new(self.kernel.clone(), Position { block, warp }, lanes)
        };
        (SharedMemory::default(), (0..threads.div_ceil(LANES)).map(warp).collect())
    }

    fn run(&self, warp: &mut Warp, shared: &mut SharedMemory, around: Surroundings) -> Result<Turn> {
        WarpTurn { warp, launch: self, shared, around }.run()
    }
}
