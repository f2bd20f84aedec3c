//! Embeds the C files from which reproducers are made: those in `files`, and those in each stack's folder `plain`.

#[path = "../stacks/scan.rs"]
mod scan;

use std::io;
use std::path::PathBuf;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=files");
    let of_stacks = scan::folders("../stacks")?.into_iter().map(|stack| stack.path.join("plain"));
    let mut entries = Vec::new();
    for folder in of_stacks.chain([PathBuf::from("files").canonicalize()?]).filter(|it| it.is_dir()) {
        for file in folder.read_dir()? {
            let file = file?;
            entries.push(format!("({:?}, include_str!({:?}))", file.file_name(), file.path()));
        }
    }
    entries.sort();
    scan::write("files.rs", &format!("const FILES: &[(&str, &str)] = &[{}];\n", entries.join(", ")))
}
