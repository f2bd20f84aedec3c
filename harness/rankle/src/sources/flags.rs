//! Finds the files that a program's compiler flags refer to.

use std::path::{Path, PathBuf};

use super::includes::Role;
use crate::case::resolved;
use crate::workload::{FlagPath, Program};

#[derive(Default)]
pub struct Named {
    pub files: Vec<(PathBuf, Role)>,
    /// Where the program's own headers are looked for.
    pub header_folders: Vec<PathBuf>,
    /// Folders outside the program's own, which other machines may not have.
    pub other_folders: Vec<PathBuf>,
}

pub fn named_by(program: &Program, working_folder: &Path) -> Named {
    let own = resolved(working_folder, &program.path);
    let is_near =
        |path: &Path| path.starts_with(working_folder) || own.parent().is_some_and(|it| path.starts_with(it));
    let mut named = Named::default();
    for FlagPath { option, path, .. } in program.flag_paths() {
        let path = resolved(working_folder, path.as_ref());
        match option {
            "" => named.files.push((path, Role::Named)),
            "-include" | "-imacros" => named.files.push((path, Role::Header)),
            _ if !is_near(&path) => {
                named.other_folders.extend(Some(path).filter(|path| path.is_dir() && !is_installed(path)));
            }
            "-L" => {
                let names = program.flag_libraries().flat_map(|name| match name.strip_prefix(':') {
                    Some(file) => vec![file.to_owned()],
                    None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
                });
                named.files.extend(names.map(|name| (path.join(name), Role::Named)));
            }
            _ => named.header_folders.push(path),
        }
    }
    named
}

/// Whether `folder` belongs to the software that is installed on the machine.
pub fn is_installed(folder: &Path) -> bool {
    ["/usr", "/lib", "/lib64", "/opt"].iter().any(|it| folder.starts_with(it))
}
