//! Finds the suites and their bug files, so that adding one edits no list.

#[path = "../harness/stacks/scan.rs"]
mod scan;

use std::{fs, io};

fn main() -> io::Result<()> {
    let mut folders = scan::folders(".")?;
    folders.retain(|folder| !["src", "tests"].contains(&folder.name.as_str()));
    let modules = scan::declare_modules(&folders, "cases");
    let suites = scan::list_items(&folders, "cases", "cases");
    let bugs = folders.iter().map(bug_files).collect::<io::Result<String>>()?;
    let lists = format!(
        "const SUITES: &[fn() -> Vec<Case>] = &{suites};\nconst BUG_FILES: &[BugFile] = &[{bugs}];\n"
    );
    scan::write("suites.rs", &(modules + &lists))
}

/// A `BugFile` expression for each file in the suite's `bugs`, but for those that editors leave.
fn bug_files(suite: &scan::Folder) -> io::Result<String> {
    let folder = suite.path.join("bugs");
    if !folder.is_dir() {
        return Ok(String::new());
    }
    let mut names = Vec::new();
    for entry in fs::read_dir(&folder)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| !name.starts_with(['.', '#']) && !name.ends_with('~') && folder.join(name).is_file());
    names.sort();
    let expression = |name: &String| {
        let (suite, path) = (&suite.name, folder.join(name));
        format!("BugFile {{ suite: {suite:?}, name: {name:?}, text: include_str!({path:?}) }},\n")
    };
    Ok(names.iter().map(expression).collect())
}
