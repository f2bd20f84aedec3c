//! Backtraces: the addresses that a rank records, and the frames that the harness makes of them.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A place in a program or library. It means the same after the library is unloaded, and in another process.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    /// The file, as the rank sees it. It is empty for code that no file holds.
    pub file: PathBuf,
    /// The address in the file's own numbering, as `addr2line` takes it. For a caller it lies inside the call
    /// instruction, one byte before the return address.
    pub offset: u64,
}

/// One function in a backtrace.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// The function's name, demangled, unless its library has none for it.
    pub function: Option<String>,
    /// The file name of the program or library, without its folder.
    pub library: String,
    /// The [address](Address::offset) in that file.
    pub offset: u64,
    /// The source file, if the library has debug information.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
}

impl Frame {
    /// Whether this is the function of that name. A C++ function may be named without its parameters.
    pub fn is_in(&self, function: &str) -> bool {
        let rest = self.function.as_ref().and_then(|name| name.strip_prefix(function));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['(', '<']))
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.function, &self.file, self.line) {
            (Some(function), Some(file), Some(line)) => write!(f, "{function} at {file}:{line}"),
            (Some(function), ..) => write!(f, "{function} in {}", self.library),
            (None, ..) if self.library.is_empty() => write!(f, "{:#x}, which is in no library", self.offset),
            (None, ..) => write!(f, "{}+{:#x}", self.library, self.offset),
        }
    }
}
