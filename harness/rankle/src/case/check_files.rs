//! Finds and rewrites the file names in a case's `check` command.
//!
//! The check is a shell command, so it is edited in place, and everything else stays as it was typed.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::resolved;
use crate::Case;

/// Matches a shell word with its quotes, after any redirection of output. The value of `--option=value` counts as a
/// word.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?<written>>\s*)?(?:[^\s;|&<>()='"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+"#;
    Regex::new(pattern).expect("the pattern is valid")
});

impl Case {
    /// Replaces each word of the check that may name a file with the name that `rename` gives that file. `working` is
    /// the folder that the check runs in.
    pub fn rename_check_files(&mut self, working: &Path, mut rename: impl FnMut(&Path) -> Option<String>) {
        self.rename_check_words(|word| {
            let path = resolved(working, word.as_ref());
            // In `test -s out` and `grep sum out`, programs called `test` and `sum` in that folder are not meant.
            let is_data = || path.metadata().is_ok_and(|it| it.permissions().mode() & 0o111 == 0);
            (word.contains(['/', '.']) || is_data()).then(|| rename(&path))?
        });
    }

    /// Like [`Case::rename_check_files`], but only for absolute paths. A relative one may name a file that the job
    /// writes.
    pub(super) fn rename_absolute_check_files(&mut self, mut rename: impl FnMut(&Path) -> Option<String>) {
        self.rename_check_words(|word| word.starts_with('/').then(|| rename(word.as_ref()))?);
    }

    fn rename_check_words(&mut self, mut rename: impl FnMut(&str) -> Option<String>) {
        let Some(command) = &mut self.check else { return };
        let mut renamed = |found: &Captures| {
            let is_literal = found.name("written").is_none() && !found[0].contains(['$', '`', '*', '?']);
            let word = shlex::split(&found[0]).filter(|_| is_literal)?.pop()?;
            rename(&word).map(|name| quoted(&name))
        };
        *command =
            WORD.replace_all(command, |it: &Captures| renamed(it).unwrap_or_else(|| it[0].into())).into();
    }

    /// The existing files that the check names.
    pub(crate) fn check_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        self.clone().rename_check_files(&self.working_folder(), |path| {
            files.extend(path.is_file().then(|| path.to_owned()));
            None
        });
        files
    }

    /// Replaces [`Case::HERE`] in the check with `folder`, quoted to suit its position.
    pub(super) fn anchor_check(&mut self, folder: &Path) {
        let Some(command) = &mut self.check else { return };
        let folder = folder.to_string_lossy();
        let mut parts = command.split(Self::HERE);
        let mut anchored = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            // The quote that is open here is the one that would complete the text so far.
            let open =
                ["", "'", "\""].into_iter().find(|it| shlex::split(&format!("{anchored}{it}")).is_some());
            let open = open.unwrap_or_default();
            anchored += &format!("{open}{}{open}{part}", quoted(&folder));
        }
        *command = anchored;
    }
}

fn quoted(name: &str) -> String {
    let (here, rest) = name.strip_prefix(Case::HERE).map_or(("", name), |rest| (Case::HERE, rest));
    format!("{here}{}", shlex::try_quote(rest).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::workload::Program;

    fn with_check(command: &str) -> Case {
        Case::new("mine::x", Program::new("true")).check(command)
    }

    #[rstest]
    #[case("cmp a.dat 'b c.dat'|wc", "cmp {here}/a.dat {here}'/b c.dat'|wc")]
    #[case(
        "./verify --with=a.dat <plain >log.txt",
        "{here}/verify --with={here}/a.dat <{here}/plain >log.txt"
    )]
    #[case(r#"grep verify "$RANKLE_RECORD"/a.dat *.dat"#, r#"grep verify "$RANKLE_RECORD"/a.dat *.dat"#)]
    fn only_words_for_files_are_renamed(#[case] command: &str, #[case] expected: &str) {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a.dat", "b c.dat", "plain", "verify", "log.txt"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        std::fs::set_permissions(folder.path().join("verify"), PermissionsExt::from_mode(0o755)).unwrap();
        let mut case = with_check(command);
        case.rename_check_files(folder.path(), |path| {
            path.is_file().then(|| format!("{{here}}/{}", path.file_name().unwrap().display()))
        });
        assert_eq!(case.check.unwrap(), expected);
    }

    #[test]
    fn the_folder_of_the_case_is_one_word_within_any_quotes() {
        let mut case = with_check(r#"cmp {here}/a '{here}/b' "{here}/c""#);
        case.anchor_check("/it's $mine".as_ref());
        let words = shlex::split(&case.check.unwrap()).unwrap();
        assert_eq!(words, ["cmp", "/it's $mine/a", "/it's $mine/b", "/it's $mine/c"]);
    }
}
