//! The command that a case's ranks run under.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use rankle_protocol::wrapper::Wrapper;

use super::resolved;
use crate::Case;

impl Case {
    /// Runs each rank under `command`, such as `["valgrind", "-q"]`, and keeps its report in the record.
    ///
    /// A wrapper slows the ranks down, so this also triples the case's patience and allows ten times its timeout.
    ///
    /// ```
    /// use rankle::prelude::*;
    ///
    /// let case = Case::new("mine::checked", workload::Collective::default()).wrap(["valgrind", "-q"]);
    /// assert_eq!(case.timeout, Duration::from_secs(1200));
    /// ```
    pub fn wrap(mut self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        if self.wrap.is_empty() {
            (self.patience, self.timeout) =
                (self.patience.saturating_mul(3), self.timeout.saturating_mul(10));
        }
        self.wrap = Wrapper(command.into_iter().map(Into::into).collect());
        if self.carries_files() {
            // Its jobs start in a folder of their own.
            self.rename_wrapper_files(".".as_ref(), |file| file.to_str().map(String::from));
        }
        self
    }

    /// The wrapper as it would be typed in a shell, if the case has one.
    pub fn wrapper_command(&self) -> Option<String> {
        // `shlex` would quote each `--option=value` too.
        let quoted = |word: &String| match shlex::try_quote(&word.replace('=', "-")) {
            Ok(Cow::Borrowed(_)) => word.clone(),
            _ => shlex::try_quote(word).unwrap_or_default().into_owned(),
        };
        (!self.wrap.is_empty()).then(|| Vec::from_iter(self.wrap.0.iter().map(quoted)).join(" "))
    }

    /// The files under the working folder that the wrapper names, such as a script or a list of suppressions.
    pub(crate) fn wrapper_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        self.clone().rename_wrapper_files(&self.working_folder(), |file| {
            files.push(file.to_owned());
            None
        });
        files
    }

    /// Gives each file under `working` that the wrapper names, alone or after `=`, the name that `rename` has for it.
    pub(super) fn rename_wrapper_files(
        &mut self,
        working: &Path,
        mut rename: impl FnMut(&Path) -> Option<String>,
    ) {
        let working = resolved(working, ".".as_ref());
        for word in &mut self.wrap.0 {
            let (option, value) = word.split_at(word.find('=').map_or(0, |place| place + 1));
            let file = resolved(&working, value.as_ref());
            // A bare word, such as `valgrind` or gdb's `run`, does not mean a file that happens to have that name.
            let may_be_file = !option.is_empty() || value.contains(['/', '.']);
            if may_be_file
                && file.is_file()
                && file.starts_with(&working)
                && let Some(name) = rename(&file)
            {
                *word = format!("{option}{name}");
            }
        }
    }
}
