//! Whether a file works when the library is given it as it is.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use rankle_text::output::{json_line, printable, size};
use serde::Serialize;

use super::Problem;
use super::file::LARGEST_FILE;
use super::read::Reading;

/// What the library would make of a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The path that was given.
    pub file: String,
    /// Whether there are no errors.
    pub works: bool,
    /// Whether `enable` is 1.
    pub enabled: bool,
    /// The problems that make the library abort the service, record nothing, or reject a value.
    pub errors: Vec<Problem>,
    /// Settings that do nothing or something unexpected, and the cautions of the vendor's manual.
    pub warnings: Vec<Problem>,
}

impl Check {
    /// Checks a file of up to 1 MiB. It fails only if the file cannot be read.
    pub fn of_file(path: impl AsRef<Path>) -> io::Result<Self> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        if File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
            return Err(io::Error::other(format!("it is larger than the limit of {}", size(LARGEST_FILE))));
        }
        let reading = read(&bytes);
        let mut warnings = reading.warnings();
        let mut errors = [reading.errors, reading.corrected].concat();
        if let Some(folder) = &reading.config.prof_dir {
            errors.extend(file_in_the_way(folder));
            if folder.starts_with('~') || folder.contains('$') {
                warnings.push(Problem::new("prof_dir", "the profiler expands neither ~ nor variables"));
            }
        }
        // A pipe has no name that the service would be given.
        if path.extension().is_none_or(|it| it != "json") && path.is_file() && !path.starts_with("/dev") {
            warnings.push(Problem::of_file(
                "the profiler reads it, but warns that its name does not end in .json",
            ));
        }
        let file = path.to_string_lossy().into_owned();
        Ok(Self { file, works: errors.is_empty(), enabled: reading.config.enable, errors, warnings })
    }

    /// Writes a line for each problem, and the verdict.
    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        self.errors.iter().try_for_each(|problem| writeln!(out, "error: {problem}"))?;
        self.warnings.iter().try_for_each(|problem| writeln!(out, "warning: {problem}"))?;
        let verdict = match (self.works, self.enabled) {
            (false, _) => "does not work as it is written",
            (true, true) => "works, and switches profiling on",
            (true, false) => "works; profiling is off until enable is 1",
        };
        writeln!(out, "{} {verdict}", printable(&self.file))
    }

    /// Writes it as one line of JSON.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        json_line(out, self)
    }
}

/// Reads a configuration. A file in another encoding is read too, so that one check reports all its problems.
fn read(bytes: &[u8]) -> Reading {
    let unreadable =
        |reason: String| Reading { errors: vec![Problem::of_file(reason)], ..Reading::default() };
    let text = match rankle_text::input::read(bytes, LARGEST_FILE) {
        Ok(text) => text,
        Err(error) => return unreadable(error.to_string()),
    };
    let mut reading = Reading::of_text(&text).unwrap_or_else(|error| unreadable(error.to_string()));
    if bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes) != text.as_bytes() {
        reading
            .errors
            .insert(0, Problem::of_file("the profiler reads only plain UTF-8; save the file as that"));
    }
    reading
}

/// Finds a file that keeps the library from creating `folder`. Permissions are not checked, since a service has its
/// own user.
fn file_in_the_way(folder: &str) -> Option<Problem> {
    let folder = Some(Path::new(folder)).filter(|folder| folder.is_absolute())?;
    let file = folder.ancestors().find(|path| path.exists()).filter(|path| !path.is_dir())?;
    Some(Problem::new("prof_dir", format!("{file:?} is not a folder, so profiling stays off")))
}
