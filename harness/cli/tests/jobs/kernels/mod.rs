//! Verdicts on jobs whose kernels the virtual GPU interprets.

mod nccl;
mod small;

const CUDA: &str = "--device cuda --evidence virtual";
