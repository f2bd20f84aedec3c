//! Linker options.

#[path = "../hip/link.rs"]
mod hip;

fn main() -> std::io::Result<()> {
    hip::link("libamdhip64.so.7", include_str!("versions.map"))
}
