//! Linker options.

fn main() {
    // A wrapper's address must be its own, whichever other library defines the same name.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic-functions");
}
