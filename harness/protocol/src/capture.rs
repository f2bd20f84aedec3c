//! Logs of bounded size. A rank can print gigabytes, so only the start and the end are kept.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::full_disk::noting;

const HEAD: usize = 4 << 20;
const TAIL: usize = 1 << 20;

/// The line that stands where the middle of a log is missing.
pub const CUT_MARK: &str = "[rankle: the middle of this log is left out]";

/// Writes a log. The end goes into two files by turns, so that nothing waits in memory for a
/// flush that a kill would prevent.
#[derive(Debug)]
pub struct Capture {
    path: PathBuf,
    file: File,
    room: usize,
    tails: u64,
}

impl Capture {
    /// Starts the log at `path`.
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), file: noting(path, File::create(path))?, room: HEAD, tails: 0 })
    }

    fn start_tail(&mut self) -> io::Result<()> {
        let [cut, older, newer] = parts(&self.path);
        if self.tails == 2 {
            fs::write(cut, format!("\n{CUT_MARK}\n"))?;
        }
        if self.tails > 0 {
            fs::rename(&newer, older)?;
        }
        (self.file, self.room, self.tails) = (File::create(newer)?, TAIL, self.tails + 1);
        Ok(())
    }
}

impl Write for Capture {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.room == 0 {
            let started = self.start_tail();
            noting(&self.path, started)?;
        }
        let written = noting(&self.path, self.file.write(&bytes[..bytes.len().min(self.room)]))?;
        self.room -= written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn parts(path: &Path) -> [PathBuf; 3] {
    ["cut", "older", "newer"].map(|extension| path.with_extension(extension))
}

/// Joins the parts of a finished log into the file at `path`.
pub fn seal(path: &Path) -> io::Result<()> {
    let mut whole = File::options().create(true).append(true).open(path)?;
    for part in parts(path).iter().filter(|part| part.exists()) {
        io::copy(&mut File::open(part)?, &mut whole)?;
        fs::remove_file(part)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(10, false)]
    #[case(HEAD + 2 * TAIL - 9, false)]
    #[case(HEAD + 9 * TAIL, true)]
    fn the_start_and_the_end_are_kept(#[case] middle: usize, #[case] cut: bool) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.log");
        let text = format!("first{}last", "x".repeat(middle));
        Capture::create(&path).unwrap().write_all(text.as_bytes()).unwrap();
        seal(&path).unwrap();

        let kept = fs::read_to_string(path).unwrap();
        assert!(kept.starts_with("first") && kept.ends_with("last"));
        assert_eq!((kept.contains(CUT_MARK), kept == text), (cut, !cut));
        assert!(kept.len() < HEAD + 2 * TAIL + 100);
    }
}
