//! Wrapping statements in a kernel, and running it.

use std::sync::Arc;

use rankle_device_model::{KernelFault, Progress, Task};
use rankle_kernels::Grid;
use rankle_ptx::{Launch, Library, Program, Shape};

use crate::gpu::Gpu;

pub type Outcome<T> = Result<T, Box<KernelFault>>;

/// What a thread finds in `a`, `b`, `c`, `e` and `d`. It writes `d` back when it is done.
pub type Row = [u64; 5];

/// The size of the zeroed buffer at `x`. It is no multiple of 16.
const SCRATCH_BYTES: usize = 1000;

/// A module whose kernel `test` runs `body`, with the thread's number in `t`, and the predicates `p` and `q`.
///
/// The interpreter does not check the widths of registers, so those of 64 bits serve for all types.
pub fn module(declarations: &str, body: &str) -> String {
    format!(
        ".version 8.4\n.target sm_90\n.address_size 64\n{declarations}
.visible .entry test(.param .u64 rows, .param .u64 scratch)
{{
    .reg .b64 a, b, c, e, d, t, x, row;
    .reg .pred p, q;
    mad.lo.u32 t, %tid.z, %ntid.y, %tid.y;
    mad.lo.u32 t, t, %ntid.x, %tid.x;
    mad.wide.u32 t, %ctaid.x, %ntid.x, t;
    ld.param.u64 x, [scratch];
    ld.param.u64 row, [rows];
    mad.lo.u64 row, t, 40, row;
    ld.u64 a, [row]; ld.u64 b, [row+8]; ld.u64 c, [row+16]; ld.u64 e, [row+24]; ld.u64 d, [row+32];
    {{
        {body}
    }}
    st.u64 [row+32], d;
}}\n"
    )
}

pub struct Kernel {
    pub gpu: Arc<Gpu>,
    pub program: Arc<Program>,
    pub shape: Shape,
    pub seed: u64,
    /// The address in `x`.
    pub scratch: u64,
}

impl Kernel {
    /// One warp that runs `body`.
    pub fn new(body: &str) -> Self {
        Self::with("", body)
    }

    pub fn with(declarations: &str, body: &str) -> Self {
        Self::on(&Gpu::new(), Library::from_text(module(declarations, body)).unwrap())
    }

    pub fn on(gpu: &Arc<Gpu>, library: Library) -> Self {
        Self {
            gpu: gpu.clone(),
            program: Arc::new(Program::new(Arc::new(library), gpu.clone())),
            shape: Shape { grid: [1; 3], block: [32, 1, 1], dynamic_shared: 0 },
            seed: 0,
            scratch: gpu.buffer(&[0_u8; SCRATCH_BYTES]),
        }
    }

    pub fn blocks(mut self, count: u32) -> Self {
        self.shape.grid[0] = count;
        self
    }

    pub fn threads(mut self, count: u32) -> Self {
        self.shape.block[0] = count;
        self
    }

    /// Starts it on rows of zeros.
    pub fn start(&self) -> Outcome<Running> {
        let threads = self.shape.grid[0] * self.shape.block.iter().product::<u32>();
        self.start_on(&vec![Row::default(); threads as usize])
    }

    pub fn start_on(&self, rows: &[Row]) -> Outcome<Running> {
        let launch = Launch::new(self.program.clone(), "test", self.shape);
        let (launch, address) = (launch.map_err(|fault| fault.in_kernel("test"))?, self.gpu.buffer(rows));
        let task = launch.start([address, self.scratch].map(u64::to_le_bytes).as_flattened(), self.seed);
        Ok(Running { task, gpu: self.gpu.clone(), rows: address, count: rows.len() })
    }

    /// The lower half of each thread's `d`.
    #[track_caller]
    pub fn results(&self) -> Vec<u32> {
        self.start().and_then(Running::finish).unwrap().into_iter().map(|d| d as u32).collect()
    }

    /// Checks the result of each thread, by its number.
    #[track_caller]
    pub fn gives(&self, expected: impl Fn(u32) -> u32) {
        let results = self.results();
        assert_eq!(results, Vec::from_iter((0..results.len() as u32).map(expected)));
    }

    #[track_caller]
    pub fn fault(&self) -> KernelFault {
        *self.start().and_then(Running::finish).unwrap_err()
    }

    /// The first words at `x`.
    pub fn words(&self, count: usize) -> Vec<u32> {
        self.gpu.read(self.scratch, count)
    }
}

pub struct Running {
    pub task: Grid<Launch>,
    gpu: Arc<Gpu>,
    rows: u64,
    count: usize,
}

impl Running {
    /// Runs it to its end, and returns each thread's `d`.
    pub fn finish(mut self) -> Outcome<Vec<u64>> {
        for _ in 0..100_000 {
            if self.task.advance()? == Progress::Done {
                return Ok(self.gpu.read::<Row>(self.rows, self.count).iter().map(|row| row[4]).collect());
            }
        }
        panic!("the kernel does not end");
    }
}

/// Runs `statements` on each of `sources`, which go into `a` and the following registers.
pub fn evaluate<const N: usize>(statements: &str, sources: &[[u64; N]]) -> Vec<u64> {
    const THREADS: usize = 256;

    let mut rows = vec![Row::default(); sources.len().next_multiple_of(THREADS)];
    rows.iter_mut().zip(sources).for_each(|(row, sources)| row[..N].copy_from_slice(sources));
    let kernel = Kernel::new(statements).blocks((rows.len() / THREADS) as u32).threads(THREADS as u32);
    kernel.start_on(&rows).and_then(Running::finish).unwrap()[..sources.len()].to_vec()
}
