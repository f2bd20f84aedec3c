//! A payload that was built elsewhere, for a machine that has no Rust.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rankle_toolchain::MpiAbi;

use super::{Payload, PayloadPart, compile, files_of, pinned_mpi, program_name, release};
use crate::{Error, Toolchain};

const VARIABLE: &str = "RANKLE_PAYLOAD";
const FOLDER: &str = "rankle-payload";
/// The file that says which release a folder is for.
const STAMP: &str = "release";

impl Payload {
    /// Fills `folder`, which must be new or empty, with a whole payload that needs no more than glibc 2.28.
    ///
    /// If any of it must be built, `install` gets the name of a pinned MPI. It installs that, and the build tools.
    pub fn export<E: From<Error>>(
        &self,
        folder: &Path,
        install: impl Fn(&str) -> Result<Toolchain, E>,
    ) -> Result<(), E> {
        check_empty(folder).map_err(Error::io("put the payload in", folder))?;
        let (payload, parts) = (self.for_images(), PayloadPart::all());
        let mut files = Vec::new();
        for abi in [MpiAbi::OpenMpi, MpiAbi::Mpich] {
            let (pin, soname) = pinned_mpi(abi);
            let name = program_name(abi, soname);
            if payload.find(&name).is_none() {
                payload.build_missing(&parts, Some((&install(pin)?, &name)))?;
            }
            files.push((payload.find_built(&name)?, folder.join(name), &[][..]));
        }
        payload.build_missing(&parts, None)?;
        for file in files_of(&parts) {
            files.push((payload.find_built(&file.name)?, folder.join(file.name), file.symlinks));
        }
        for (built, path, symlinks) in files {
            fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| compile::install(&built, &path, symlinks))
                .map_err(Error::io("write", &path))?;
        }
        let stamp = folder.join(STAMP);
        Ok(fs::write(&stamp, release() + "\n").map_err(Error::io("write", &stamp))?)
    }
}

fn check_empty(folder: &Path) -> io::Result<()> {
    match fs::read_dir(folder).map(|mut entries| entries.next()) {
        Ok(Some(_)) => Err(io::Error::other("it is not empty")),
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// The folders in which a prebuilt payload may be, in order.
pub(super) fn places() -> impl Iterator<Item = PathBuf> {
    let named =
        std::env::var_os(VARIABLE).and_then(|folder| rankle_toolchain::absolute(folder.as_ref()).ok());
    named.into_iter().chain(std::env::current_exe().into_iter().flat_map(|exe| near(&exe)))
}

/// The payload folders near `exe`. A test is `TARGET/PROFILE/deps/NAME`, and a nextest archive can carry folders of
/// `TARGET`.
fn near(exe: &Path) -> Vec<PathBuf> {
    let is_test = exe.parent().is_some_and(|folder| folder.ends_with("deps"));
    let target = exe.ancestors().nth(3).filter(|_| is_test);
    exe.parent().into_iter().chain(target).map(|folder| folder.join(FOLDER)).collect()
}

/// Whether `folder` is for this release. One that was copied from a cache has no stamp, and is accepted.
pub(super) fn is_ours(folder: &Path) -> bool {
    fs::read_to_string(folder.join(STAMP)).ok().is_none_or(|stamp| stamp.trim() == release())
}

/// Turns copies of a driver back into links. Archives such as nextest's replace links with copies, and the loader
/// would take each for a separate driver with its own state.
pub(super) fn restore_links(library: &Path, names: &[&str]) -> io::Result<()> {
    let (folder, target) = (library.with_file_name(""), library.file_name().unwrap_or_default());
    for link in names.iter().map(|name| folder.join(name)).filter(|link| !link.is_symlink()) {
        tempfile::Builder::new().make_in(&folder, |partial| symlink(target, partial))?.persist(link)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_test_looks_in_its_target_folder() {
        assert_eq!(near(Path::new("/opt/x/bin/rankle")), [Path::new("/opt/x/bin/rankle-payload")]);
        assert_eq!(near(Path::new("/t/debug/deps/own"))[1..], [Path::new("/t/rankle-payload")]);
    }

    #[test]
    fn a_payload_of_another_release_is_not_ours() {
        let folder = tempfile::tempdir().unwrap();
        assert!(is_ours(folder.path()));
        fs::write(folder.path().join(STAMP), release() + "\n").unwrap();
        assert!(is_ours(folder.path()));
        fs::write(folder.path().join(STAMP), "x86_64-0123456789abcdef\n").unwrap();
        assert!(!is_ours(folder.path()));
    }

    #[test]
    fn copies_of_a_driver_become_links_again() {
        let folder = tempfile::tempdir().unwrap();
        let [library, copy, lost] = ["a.so", "b.so", "c.so"].map(|name| folder.path().join(name));
        fs::write(&library, "driver").and_then(|()| fs::copy(&library, &copy)).unwrap();
        restore_links(&library, &["b.so", "c.so"]).unwrap();
        assert_eq!([copy, lost].map(|link| fs::read_link(link).unwrap()), [Path::new("a.so"); 2]);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);
    }
}
