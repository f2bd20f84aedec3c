//! Linker options.

#[path = "../link.rs"]
mod link;

fn main() {
    link::named("libascendcl.so");
}
