//! Reads the tables that `npu-smi` prints. For a saved file, see [`rankle_text::input::read`].

mod groups;
mod info;

pub use groups::{Groups, Misplaced};
pub use info::{Chip, Info, Model, Process};
use rankle_text::input::excerpt;

/// Why a table could not be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is no table, as when `npu-smi` printed an error.
    #[error("no table of `{command}` in text that starts {start:?}")]
    NoTable {
        /// The command whose output was expected.
        command: &'static str,
        /// The start of the text.
        start: String,
    },
    /// A row is damaged or of an unknown layout.
    #[error("line {line} {reason}: {text:?}")]
    BadRow {
        /// The line number, from 1.
        line: usize,
        /// What is wrong with it.
        reason: &'static str,
        /// The row.
        text: String,
    },
}

impl Error {
    const LONGEST_TEXT: usize = 200;

    fn no_table(command: &'static str, text: &str) -> Self {
        Self::NoTable { command, start: excerpt(text.as_bytes(), Self::LONGEST_TEXT) }
    }

    fn bad_row((index, text): (usize, &str), reason: &'static str) -> Self {
        Self::BadRow { line: index + 1, reason, text: excerpt(text.as_bytes(), Self::LONGEST_TEXT) }
    }
}

/// The lines, each with its index.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_terminator(if text.contains('\n') { '\n' } else { '\r' }).enumerate()
}
