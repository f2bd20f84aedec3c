//! Linker options.

#[path = "../link.rs"]
mod link;

fn main() {
    link::named("libcuda.so.1");
}
