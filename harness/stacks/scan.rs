//! Lists the stacks' folders for the build scripts, so that adding a folder edits no list.
//!
//! Each build script includes this file as a module, and uses a part of it.

#![allow(dead_code)]

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The folder of one stack.
pub struct Folder {
    pub name: String,
    pub path: PathBuf,
}

impl Folder {
    /// The file of its Rust module `part`, which is `part.rs` or `part/mod.rs`.
    pub fn module(&self, part: &str) -> Option<PathBuf> {
        let files = [format!("{part}.rs"), format!("{part}/mod.rs")];
        files.map(|file| self.path.join(file)).into_iter().find(|file| file.is_file())
    }

    /// Its name as the name of a Rust module.
    pub fn identifier(&self) -> String {
        self.name.replace('-', "_")
    }
}

/// The folders in `parent`, a path from the crate that is being built, in the order of their names.
pub fn folders(parent: &str) -> io::Result<Vec<Folder>> {
    println!("cargo::rerun-if-changed={parent}");
    let mut folders = Vec::new();
    for entry in fs::read_dir(Path::new(&variable("CARGO_MANIFEST_DIR")?).join(parent))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.path().is_dir() && !name.starts_with('.') {
            folders.push(Folder { name, path: entry.path() });
        }
    }
    folders.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(folders)
}

/// Code that declares the module `part` of each folder that has one, under the folder's name.
pub fn declare_modules(folders: &[Folder], part: &str) -> String {
    let declare = |it: &Folder| {
        Some(format!("#[path = {:?}]\npub(crate) mod {};\n", it.module(part)?, it.identifier()))
    };
    folders.iter().filter_map(declare).collect()
}

/// An array expression with the item `item` of each of those modules.
pub fn list_items(folders: &[Folder], part: &str, item: &str) -> String {
    let with_part = folders.iter().filter(|folder| folder.module(part).is_some());
    let items: Vec<_> = with_part.map(|folder| format!("{}::{item}", folder.identifier())).collect();
    format!("[{}]", items.join(", "))
}

/// Writes a file that the crate includes with `include!(concat!(env!("OUT_DIR"), "/NAME"))`.
pub fn write(name: &str, code: &str) -> io::Result<()> {
    fs::write(Path::new(&variable("OUT_DIR")?).join(name), code)
}

fn variable(name: &str) -> io::Result<String> {
    env::var(name).map_err(io::Error::other)
}
