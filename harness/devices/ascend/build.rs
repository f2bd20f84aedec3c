//! Linker options.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libascendcl.so,-Bsymbolic,-z,nodelete");
}
