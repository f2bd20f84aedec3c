//! Gathers the calls to export and the extensions from the stacks' folders, and sets a linker option.

#[path = "../stacks/scan.rs"]
mod scan;

fn main() -> std::io::Result<()> {
    // A wrapper's address must be its own, whichever other library defines the same name.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic-functions");

    let folders = scan::folders("../stacks")?;
    let tables = folders.iter().filter_map(|folder| folder.module("calls"));
    scan::write("calls.rs", &String::from_iter(tables.map(|file| format!("include!({file:?});\n"))))?;

    let modules = scan::declare_modules(&folders, "preload");
    let starts = scan::list_items(&folders, "preload", "start");
    scan::write("extensions.rs", &format!("{modules}const STARTS: &[Start] = &{starts};\n"))
}
