//! Which node a record is from, where `grep` or `pdsh` has put several nodes' lines into one stream.

use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::files::log_folder;
use crate::text::pattern;

/// `FILE.log:` with or without a line number, or `HOST: `. A host has a digit, unlike a logger's `stderr: `.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:(?<file>[^:\[]*/[^:\[/]*\.log):(?:\d+:)?|(?<host>[A-Za-z][\w.-]*\d[\w.-]*): (?:(?<its>[^:\[]*\.log):(?:\d+:)?)?)\[?$",
    )
});

/// The log folder that `prefix`, the text before a record on its line, names.
pub(super) fn folder_in(prefix: &[u8]) -> Option<String> {
    let parts = PREFIX.captures(Some(prefix).filter(|prefix| prefix.len() > 1)?)?;
    let text = |name: &str| parts.name(name).map(|part| String::from_utf8_lossy(part.as_bytes()));
    let folder = text("file").or(text("its")).map(|file| log_folder(Path::new(&*file)).display().to_string());
    Some(Vec::from_iter(text("host").map(String::from).into_iter().chain(folder)).join(":"))
}
