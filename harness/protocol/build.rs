//! Gathers the workloads, the calls and the shared modules of the stacks' folders.

#[path = "../stacks/scan.rs"]
mod scan;

use std::{fs, io};

fn main() -> io::Result<()> {
    let folders = scan::folders("../stacks")?;
    scan::write("calls.rs", &calls(&folders))?;
    scan::write(
        "shared.rs",
        &scan::declare_modules(&folders, "shared").replace("pub(crate) mod", "pub mod"),
    )?;
    scan::write("workloads.rs", &workloads(&folders)?)
}

/// A module for each folder with a `calls.rs`, whose calls are numbered on from those of the one before.
fn calls(folders: &[scan::Folder]) -> String {
    let (mut code, mut described, mut standard) = (String::new(), String::new(), String::new());
    let mut first = String::from("0");
    // MPI's come first, so that messages give them as examples.
    let (mpi, others): (Vec<_>, Vec<_>) = folders.iter().partition(|folder| folder.name == "mpi");
    for folder in mpi.into_iter().chain(others) {
        let (Some(file), name, module) = (folder.module("calls"), &folder.name, folder.identifier()) else {
            continue;
        };
        code += &format!("mod {module} {{ const STACK: &str = {name:?}; pub const FIRST: usize = {first};\n");
        code += &format!("include!({file:?});\n");
        if let Some(file) = folder.module("standard_calls") {
            code += &format!("pub const STANDARD: &[super::Signature] = include!({file:?});\n");
            standard += &format!("{module}::STANDARD, ");
        }
        code += "}\n";
        described += &format!("{module}::CALLS, ");
        first = format!("super::{module}::FIRST + super::{module}::CALLS.len()");
    }
    code += &format!("const DESCRIBED: &[&[Signature]] = &[{described}];\n");
    code + &format!("const STANDARD: &[&[Signature]] = &[{standard}];\n")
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
