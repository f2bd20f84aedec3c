//! Verdicts on jobs that wait for the work of a device.

mod nccl;
mod other_devices;
mod small;

const CUDA: &str = "--device cuda --evidence virtual";
