//! Reads a `stack.toml`, whether it is rankle's own or a user's.

use std::path::Path;
use std::sync::LazyLock;

use rankle_protocol::units::Bytes;
use serde::Deserialize;

use super::{Stack, checked};
use crate::Result;
use crate::toml_file::{self, Mistake};

const MOST_BYTES: Bytes = Bytes(1 << 20);

impl Stack {
    /// The stacks of the folders in `harness/stacks`, in the order of their names.
    pub fn built_in() -> &'static [Self] {
        const FILES: &[&str] = &include!(concat!(env!("OUT_DIR"), "/stacks.rs"));
        static STACKS: LazyLock<Vec<Stack>> = LazyLock::new(|| {
            let read = |text: &str| {
                // Every command reads these, so they are spared the further passes that explain a user's mistakes.
                let mut stack: Stack =
                    toml_file::parse(text).unwrap_or_else(|mistake| panic!("{mistake}, in\n{text}"));
                // Several of our stacks come within another package, so only one with a version is itself a package.
                if stack.version.is_some() || !stack.version_from.is_empty() {
                    stack.packages = stack.packages_or_itself();
                }
                stack
            };
            FILES.iter().copied().map(read).collect()
        });
        &STACKS
    }

    /// Reads a stack's file, or the `stack.toml` in a folder. A mistake is shown with the file and the line.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = &if path.is_dir() { path.join("stack.toml") } else { path.to_owned() };
        Self::from_toml(&toml_file::read(file, MOST_BYTES)?).map_err(|mistake| mistake.in_file(file))
    }

    /// Reads the text of a `stack.toml`.
    ///
    /// ```
    /// # use rankle_toolchain::stack::Stack;
    /// let stack = Stack::from_toml("name = 'mylib'\nlibraries = ['libmylib']").unwrap();
    /// assert!(stack.has_library("/opt/lib/libmylib.so.1".as_ref()));
    ///
    /// let mistake = Stack::from_toml("name = 'mylib'\nlibrary = ['libmylib']").unwrap_err();
    /// assert_eq!(mistake.to_string(), r#"line 2: unknown key "library"; did you mean "libraries"?"#);
    /// ```
    pub fn from_toml(text: &str) -> Result<Self, Mistake> {
        #[derive(Deserialize)]
        struct Versioned {
            #[serde(default, rename = "format", deserialize_with = "checked::format")]
            _format: u32,
        }
        // The parser would keep the carriage returns inside a string of several lines.
        let text = text.replace("\r\n", "\n");
        if toml_file::parse::<toml::Table>(&text)?.is_empty() {
            return Err(Mistake::at(&text, 0, "the file is empty, so it describes no stack"));
        }
        // A newer format may have any keys, so it is the first thing to say.
        toml_file::parse::<Versioned>(&text)?;
        toml_file::parse(&text).map_err(|mistake| mistake.or_misplaced_key::<Self>(&text))
    }
}
