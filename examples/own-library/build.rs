//! Builds `libpair.so`, in place of whatever builds your library.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=pair");
    let library = format!("{}/libpair.so", std::env::var("OUT_DIR").expect("cargo sets OUT_DIR"));
    let status = Command::new("cc").args(["-shared", "-fPIC", "pair/pair.c", "-o", &library]).status();
    assert!(status.expect("cc is installed").success(), "pair.c does not compile");
}
