//! Linker options.

#[path = "../link.rs"]
mod link;

fn main() {
    link::versioned_by_name("libcudart.so.12");
}
