//! Linker options.

#[path = "../link.rs"]
mod link;

fn main() {
    link::named("libcudart.so.12");
    // Programs ask for symbols whose version is the soname. Only GNU ld has an option for that, and
    // it accepts no version script beside the one that rustc writes.
    println!("cargo::rustc-link-arg-cdylib=-fuse-ld=bfd");
    println!("cargo::rustc-link-arg-cdylib=-Wl,--default-symver");
}
