//! Gathers the workloads of the stacks' folders.

#[path = "../stacks/scan.rs"]
mod scan;

use std::{fs, io};

fn main() -> io::Result<()> {
    let folders = scan::folders("../stacks")?;
    scan::write("workloads.rs", &workloads(&folders)?)
}

/// Each struct that a `workloads.rs` declares with `workload!` becomes a variant of `Workload`.
fn workloads(folders: &[scan::Folder]) -> io::Result<String> {
    let (mut code, mut names) = (scan::declare_modules(folders, "workloads"), String::from("Program"));
    for folder in folders {
        let Some(file) = folder.module("workloads") else { continue };
        code += &format!("pub use {}::*;\n", folder.identifier());
        for declaration in fs::read_to_string(file)?.split("\nworkload! {").skip(1) {
            let name = declaration.split_once("pub struct ").and_then(|(_, rest)| rest.split(' ').next());
            names += &format!(" {}", name.unwrap_or_default());
        }
    }
    Ok(format!("{code}workloads! {{ {names} }}\n"))
}
