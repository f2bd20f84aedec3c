//! Finds and rewrites the file names in a program's arguments and compiler flags.

use std::path::{Path, PathBuf};

use crate::workload::Program;

pub fn resolved(working: &Path, word: &Path) -> PathBuf {
    rankle_toolchain::absolute(&working.join(word)).unwrap_or_default()
}

/// Gives every word that may stand for a file or a folder the name that `rename` has for it.
pub fn rename_files(program: &mut Program, working: &Path, mut rename: impl FnMut(&Path) -> Option<String>) {
    let mut renamed = |word: &str| rename(&resolved(working, word.as_ref()));
    if let Some(path) = renamed(&program.path.to_string_lossy()) {
        program.path = path.into();
    }
    // A word may be a file, or an option such as `--input=file`.
    for word in &mut program.args {
        let value = || word.split_once('=').filter(|(option, _)| option.starts_with('-'));
        let new = renamed(word)
            .or_else(|| value().and_then(|(option, file)| Some(format!("{option}={}", renamed(file)?))));
        *word = new.unwrap_or_else(|| word.clone());
    }
    if let Some(file) = program.stdin.as_ref().and_then(|file| renamed(&file.to_string_lossy())) {
        program.stdin = Some(file.into());
    }
    program.rename_flag_paths(renamed);
}
