//! Running LLVM's tools.

use std::io::{Seek, Write};
use std::process::Command;

use object::{Object, ObjectSection};

pub const TARGET: &str = "amdgcn-amd-amdhsa";

/// The standard output of a tool that reads `input`.
pub fn run(tool: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).and_then(|()| file.rewind()).unwrap();
    let output = Command::new(tool).args(arguments).stdin(file).output();
    let output = output
        .unwrap_or_else(|error| panic!("{tool} did not start ({error}): these tests need LLVM's tools"));
    assert!(output.status.success(), "{tool}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

pub fn section(object: &[u8], name: &str) -> Vec<u8> {
    object::File::parse(object).unwrap().section_by_name(name).unwrap().data().unwrap().to_vec()
}

/// An object file with these instructions, which semicolons may separate.
pub fn assemble(text: &str) -> Vec<u8> {
    run("llvm-mc", &["-triple", TARGET, "-mcpu=gfx90a", "-filetype=obj"], text.replace(';', "\n").as_bytes())
}
