//! Decides which of a program's files may be shared without the user asking for it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{SourceFile, Sources};
use crate::case::resolved;
use crate::privacy::Secrets;
use crate::workload::Program;

const SCRIPTS: [&str; 5] = ["py", "sh", "pl", "jl", "R"];
/// The bits that let the group and everybody else read.
const READERS: u32 = 0o044;

impl Sources {
    /// Withholds each file that lies outside the working folder and the program's, is hidden, is more private than
    /// the program's own file, or holds one of the `secrets`.
    pub fn withhold_private(&mut self, program: &Program, secrets: &Secrets) {
        let own = self.own_file(program);
        let folders = own.iter().flat_map(|own| [own.path.clone(), real(&own.path)]);
        let folders =
            folders.filter_map(|own| own.parent().map(Path::to_owned)).chain([self.working_folder.clone()]);
        let folders = Vec::from_iter(folders.flat_map(|folder| [real(&folder), folder]));
        let readers = own.map_or(READERS, |own| readers(own, &folders));
        let keys =
            Secrets::key_files(&program.args).map(|word| resolved(&self.working_folder, word.as_ref()));
        let keys = Vec::from_iter(keys);
        for file in self.files.iter_mut().filter(|file| file.withheld.is_none()) {
            // Under a strict umask every file is as private as a key, so only the option that names it can tell.
            let is_key = keys.contains(&file.path) && mode(file.content()) & 0o004 == 0;
            let reason_to_withhold = reason_to_withhold(file, &folders, readers, secrets);
            file.withheld =
                reason_to_withhold.or(is_key.then_some("is private, and named as a key")).map(String::from);
        }
    }

    /// Returns the program's own file or, if the program is a system tool such as an interpreter, the file that it
    /// runs.
    pub fn own_file(&self, program: &Program) -> Option<&SourceFile> {
        let named =
            |word: &Path| self.files.iter().find(|it| it.path == resolved(&self.working_folder, word));
        let run_by_it = program.args.iter().enumerate().find_map(|(place, word)| {
            let file = named(word.as_ref())?;
            let is_value = program.args[..place].last().is_some_and(|before| before.starts_with("--"));
            let is_script =
                file.path.extension().is_some_and(|it| SCRIPTS.iter().any(|script| it == *script));
            (is_script && !is_value || mode(file.content()) & 0o100 != 0).then_some(file)
        });
        named(&program.path).or(run_by_it)
    }
}

fn reason_to_withhold(
    file: &SourceFile,
    folders: &[PathBuf],
    wanted: u32,
    secrets: &Secrets,
) -> Option<&'static str> {
    let is_hidden = |inner: &Path| inner.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    // A link can lead anywhere, so both of its ends count.
    for path in [file.path.clone(), real(&file.path)] {
        match within(&path, folders) {
            None => return Some("is outside the working folder and the program's"),
            Some(inner) if is_hidden(inner) => return Some("is hidden"),
            Some(_) => {}
        }
    }
    if readers(file, folders) & wanted != wanted {
        return Some("is more private than the program");
    }
    let content =
        (file.bytes <= SourceFile::LARGEST).then(|| std::fs::read(file.content()).unwrap_or_default());
    content.is_some_and(|content| secrets.are_in(&content)).then_some("holds a secret")
}

/// Makes `path` relative to the nearest of the `folders` that contains it.
fn within<'a>(path: &'a Path, folders: &[PathBuf]) -> Option<&'a Path> {
    folders
        .iter()
        .filter_map(|folder| path.strip_prefix(folder).ok())
        .min_by_key(|inner| inner.iter().count())
}

/// Returns the permission bits of those who can read `file`, given that they can enter `folders`.
fn readers(file: &SourceFile, folders: &[PathBuf]) -> u32 {
    let path = real(&file.path);
    let depth = within(&path, folders).map_or(1, |inner| inner.iter().count());
    // Shift each folder's execute bits onto the read bits.
    let between = path.ancestors().take(depth).skip(1).map(|folder| mode(folder) << 2);
    between.fold(mode(file.content()) & READERS, |readers, folder| readers & folder)
}

/// Returns the mode of `path`. A path that has gone since the run counts as readable by all.
fn mode(path: &Path) -> u32 {
    path.metadata().map_or(0o655, |it| it.permissions().mode())
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
