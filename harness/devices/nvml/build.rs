//! Linker options.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libnvidia-ml.so.1,-Bsymbolic,-z,nodelete");
}
