//! Linker options.

fn main() -> std::io::Result<()> {
    rankle_device_link::versioned("libhsa-runtime64.so.1", "ROCR_1 { global: hsa_*; local: *; };")
}
