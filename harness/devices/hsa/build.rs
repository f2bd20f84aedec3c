//! Linker options.

#[path = "../link.rs"]
mod link;

fn main() -> std::io::Result<()> {
    link::versioned("libhsa-runtime64.so.1", "ROCR_1 { global: hsa_*; rsmi_*; local: *; };")
}
