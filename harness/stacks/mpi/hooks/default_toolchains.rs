//! The toolchains that rankle falls back on when the system has no MPI.

/// For a case without a GPU.
pub const OPENMPI: &str = "openmpi-5.0.11";
/// For a case with an NVIDIA GPU.
pub const CUDA_OPENMPI: &str = "openmpi-5.0.10+ucx-1.20.1";
/// For a case with an AMD GPU. It is in an image.
pub const ROCM_OPENMPI: &str = "trixie-openmpi";
