//! Linker options.

#[path = "../link.rs"]
mod link;

fn main() {
    link::named("libnvidia-ml.so.1");
}
