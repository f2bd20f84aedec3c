//! Linker options.

#[path = "../hip/link.rs"]
mod hip;

fn main() -> std::io::Result<()> {
    hip::link("libamdhip64.so.6", "hip_6.0 { hipChooseDeviceR0600; hipGetDevicePropertiesR0600; } hip_5.6;")
}
