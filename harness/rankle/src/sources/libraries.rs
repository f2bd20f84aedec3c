//! The libraries of the user's own stacks, which a program finds by itself and not through its toolchain.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rankle_toolchain::stack::Installed;

use super::flags::is_installed;
use super::{SourceFile, Sources};
use crate::case::resolved;
use crate::workload::Program;
use crate::{Case, Stack, soname};

impl Sources {
    /// Notes where the program looks for libraries, and adds the files of each user's stack that it uses.
    pub(super) fn add_stacks(
        &mut self,
        case: &Case,
        program: &Program,
        overrides: &BTreeMap<String, String>,
    ) {
        if case.stacks.is_empty() {
            return;
        }
        self.library_folders = self.search_path(case, program, overrides);
        // A stranger's stack must not choose files of this machine for the record.
        for stack in case.stacks.iter().filter(|_| !case.is_confined()) {
            for file in self.files_of(stack, program) {
                self.files.extend(self.files.iter().all(|it| it.path != file.path).then_some(file));
            }
        }
    }

    /// Whether `program` links one of the libraries of `stack`, or names one in its files.
    pub(crate) fn show_use_of(&self, stack: &Stack, program: &Program) -> bool {
        let starts = stack.libraries.iter().filter_map(|pattern| pattern.split('*').next());
        starts.filter(|start| !start.is_empty()).any(|start| {
            program.flag_libraries().any(|name| format!("lib{name}").starts_with(start))
                || memchr::memmem::find(&self.text, start.as_bytes()).is_some()
                || self.files.iter().any(|file| stack.has_library(&file.path))
        })
    }

    /// The folders in which `program` may find a library, in the order in which the loader searches them.
    fn search_path(
        &self,
        case: &Case,
        program: &Program,
        overrides: &BTreeMap<String, String>,
    ) -> Vec<PathBuf> {
        const VARIABLE: &str = "LD_LIBRARY_PATH";
        let of_bundle = case.bundled.iter().flat_map(|bundled| bundled.library_folders());
        if case.is_confined() {
            return of_bundle.collect();
        }
        let list = overrides
            .get(VARIABLE)
            .or(case.env.get(VARIABLE))
            .cloned()
            .or_else(|| std::env::var(VARIABLE).ok());
        let listed = list.iter().flat_map(std::env::split_paths);
        let is_for_libraries = |option: &str| option == "-L" || option.contains("rpath");
        let of_flags = program.flag_paths().filter(|it| is_for_libraries(it.option)).map(|it| it.path.into());
        let run_paths = self.files.iter().flat_map(|file| soname::run_paths_of(&file.path));
        // A script may open a library by its path, or one that lies beside it.
        let beside = self.files.iter().filter_map(|file| Some(file.path.parent()?.to_owned()));
        let mut folders = Vec::new();
        for folder in of_bundle.chain(listed).chain(of_flags).chain(run_paths).chain(beside) {
            let folder = resolved(&self.working_folder, &folder);
            folders.extend((!folders.contains(&folder)).then_some(folder));
        }
        folders
    }

    /// The files of `stack` on the search path, if the program uses it: its libraries under all their names, and the
    /// files that have its version. Software that is installed on the machine is left out.
    fn files_of(&self, stack: &Stack, program: &Program) -> Vec<SourceFile> {
        let is_used = self.show_use_of(stack, program);
        let is_own = |folder: &&PathBuf| {
            is_used && (folder.starts_with(&self.working_folder) || !is_installed(folder))
        };
        let entries = self.library_folders.iter().filter(is_own).flat_map(fs::read_dir).flatten().flatten();
        let mut libraries = BTreeMap::new();
        for entry in entries.filter(|entry| stack.has_library(&entry.path())) {
            libraries.entry(entry.file_name()).or_insert(entry.path());
        }
        let packages = stack.packages_or_itself();
        let version_files = |library: &Path| {
            let installed = Installed { header_folders: &self.header_folders, ..Installed::at(library) };
            let sources = packages.iter().flat_map(|package| &package.version_from);
            Vec::from_iter(sources.filter_map(|source| installed.files_of(source).into_iter().next()))
        };
        let files =
            libraries.into_values().flat_map(|library| [version_files(&library), vec![library]].concat());
        files.filter_map(|path| SourceFile::at(&path)).collect()
    }
}
