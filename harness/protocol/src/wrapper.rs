//! The command that each rank runs under, such as valgrind or a debugger.

use serde::{Deserialize, Serialize};

/// Names the rank's [folder for reports](crate::layout::RankDir::wrapper_reports) in a wrapper.
pub const REPORTS_VARIABLE: &str = "RANKLE_REPORTS";

/// The words that go in front of a rank's command line.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Wrapper(pub Vec<String>);

impl Wrapper {
    /// In a word, this stands for a file in the rank's folder for reports.
    pub const REPORT: &str = "{report}";

    /// Whether there are no words.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The place of the word that names gdb, or a vendor's build of it such as `rocgdb`.
    pub fn gdb(&self) -> Option<usize> {
        self.program(|name| name.ends_with("gdb") || name.starts_with("gdb-"))
    }

    /// The place of the word that names valgrind.
    pub fn valgrind(&self) -> Option<usize> {
        self.program(|name| name == "valgrind")
    }

    fn program(&self, is_it: impl Fn(&str) -> bool) -> Option<usize> {
        self.0.iter().position(|word| {
            let name = word.rsplit('/').next().unwrap_or_default();
            !word.starts_with('-') && !name.contains(['.', '=']) && is_it(name)
        })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("gdb -batch --args", Some(0))]
    #[case("timeout 60 /opt/rocm-6.4/bin/rocgdb --args", Some(2))]
    #[case("valgrind --vgdb", None)]
    #[case("./debug.sh commands.gdb TOOL=gdb", None)]
    fn gdb_is_told_from_files_and_options(#[case] command: &str, #[case] place: Option<usize>) {
        assert_eq!(Wrapper(command.split(' ').map(String::from).collect()).gdb(), place);
    }
}
