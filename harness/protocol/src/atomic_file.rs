//! Writing a file so that a reader sees all of it, or what was there before.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// Makes `bytes` the content of `path`.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_with(path, |file| file.write_all(bytes))
}

/// Lets `fill` write a new file, which then takes the place of `path`. If either step fails, nothing is left.
/// A link at `path` is replaced, not followed.
pub fn write_with<T>(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
    let folder = path.parent().unwrap_or(path);
    // Created by us, so that the umask decides who may read it. tempfile's own files are private.
    let mut partial =
        tempfile::Builder::new().suffix(".partial").make_in(folder, |it| File::create_new(it))?;
    let filled = fill(partial.as_file_mut())?;
    partial.persist(path)?;
    Ok(filled)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_file_has_the_usual_permissions() {
        let folder = tempfile::tempdir().unwrap();
        let [ours, usual] = ["ours", "usual"].map(|name| folder.path().join(name));
        write(&ours, b"a").unwrap();
        fs::write(&usual, b"a").unwrap();
        assert_eq!(ours.metadata().unwrap().permissions(), usual.metadata().unwrap().permissions());
    }

    #[test]
    fn a_failure_leaves_the_old_file_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        write(&path, b"old").unwrap();
        write_with(&path, |file| file.write_all(b"new").and(Err::<(), _>(io::Error::other("full"))))
            .unwrap_err();
        assert_eq!(
            (fs::read(path).unwrap(), folder.path().read_dir().unwrap().count()),
            (b"old".to_vec(), 1)
        );
    }
}
