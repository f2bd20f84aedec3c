//! The catalogue: one module for each stack. `rankle run` links it, and nextest runs it as tests.

mod ascend;
mod cray;
mod cuda;
mod ipc;
mod libcost;
mod mpi;
mod nccl;
mod openshmem;
mod own;
mod public;
mod rocm;
mod ucx;

pub use ascend::MEMFABRIC;
pub use own::{all_cases, default_toolchain, with_toolchain};
use rankle::{Case, Expect, Outcome};

/// The Open MPI that cases run on unless another toolchain is named.
pub const OPENMPI: &str = "openmpi-5.0.11";
/// The MPICH that cases run on unless another toolchain is named.
pub const MPICH: &str = "mpich-5.0.2";
/// The GPU-aware Open MPI that cases run on unless another toolchain is named.
pub const CUDA_OPENMPI: &str = "openmpi-5.0.10+ucx-1.20.1";
/// The ROCm-aware Open MPI that cases run on unless another toolchain is named. It is in an image.
pub const ROCM_OPENMPI: &str = "trixie-openmpi";
/// The MPICH in the same image.
pub const ROCM_MPICH: &str = "trixie-mpich";
/// The NCCL that cases run on unless another toolchain is named.
pub const NCCL: &str = "nccl-2.30.7";

/// Makes Open MPI send through UCX, also on a machine with no fast network.
pub const OVER_UCX: [(&str, &str); 3] =
    [("OMPI_MCA_pml", "ucx"), ("OMPI_MCA_pml_ucx_tls", "any"), ("OMPI_MCA_pml_ucx_devices", "any")];

/// Every case.
pub fn catalogue() -> Vec<Case> {
    [
        mpi::cases(),
        openshmem::cases(),
        public::cases(),
        cuda::cases(),
        rocm::cases(),
        cray::cases(),
        ucx::cases(),
        nccl::cases(),
        libcost::cases(),
        ascend::cases(),
    ]
    .concat()
}

fn reported() -> Expect {
    Outcome::Reported.into()
}
