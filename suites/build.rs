//! Finds the suites, so that adding one edits no list.

#[path = "../harness/stacks/scan.rs"]
mod scan;

fn main() -> std::io::Result<()> {
    let folders = scan::folders(".")?;
    let modules = scan::declare_modules(&folders, "cases");
    let suites = scan::list_items(&folders, "cases", "cases");
    scan::write("suites.rs", &format!("{modules}const SUITES: &[fn() -> Vec<Case>] = &{suites};\n"))
}
