//! Linker options.

#[path = "../link.rs"]
mod link;

fn main() {
    link::named("librankle_virtual_kfd.so");
}
