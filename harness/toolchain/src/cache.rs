use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use crate::packaged::Archive;
use crate::{Error, Result};

/// The folder that holds downloads, installed toolchains and built payloads.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cache {
    root: PathBuf,
    pin: Option<(String, Vec<Archive>)>,
    carried: Option<PathBuf>,
}

/// Excludes other threads and processes until it is dropped, or its process dies.
#[derive(Debug)]
#[must_use = "the lock is released when this is dropped"]
pub struct CacheLock {
    _file: File,
}

impl Cache {
    /// A cache at `root`, which need not exist yet. A relative path starts at the working folder.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        Self { root: absolute(&root).unwrap_or(root), pin: None, carried: None }
    }

    /// Pins the toolchain called `name` to these archives, which get a folder of their own.
    #[doc(hidden)]
    pub fn pin(&mut self, name: &str, archives: Vec<Archive>) {
        self.pin = Some((name.to_owned(), archives));
    }

    /// The archives that [`Cache::pin`] has given to `name`.
    #[doc(hidden)]
    pub fn pinned(&self, name: &str) -> Option<Vec<Archive>> {
        self.pin.clone().filter(|(pinned, _)| pinned == name).map(|(_, archives)| archives)
    }

    pub(crate) fn carry(&mut self, archives: &Path) {
        self.carried = Some(archives.to_owned());
    }

    /// The folder of the archives that came with the program, and so need no download.
    #[doc(hidden)]
    pub fn carried(&self) -> Option<&Path> {
        self.carried.as_deref()
    }

    /// The folder, as an absolute path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Creates `folder` and its parents, so that everyone can read those in the cache, whatever the umask.
    pub fn create(&self, folder: &Path) -> Result<()> {
        let missing: Vec<&Path> = folder.ancestors().take_while(|folder| !folder.is_dir()).collect();
        let create = |folder: &Path| match fs::create_dir(folder) {
            Ok(()) if folder.starts_with(&self.root) => share(folder),
            Err(error) if error.kind() == ErrorKind::AlreadyExists && folder.is_dir() => Ok(()),
            result => result,
        };
        missing.into_iter().rev().try_for_each(create).map_err(Error::io("write to the cache", &self.root))
    }

    /// Waits for the lock called `name`, and takes it.
    pub fn lock(&self, name: &str) -> Result<CacheLock> {
        self.lock_or_tell(name, || ())
    }

    /// Like [`Cache::lock`], but calls `tell` first if it has to wait.
    pub fn lock_or_tell(&self, name: &str, tell: impl FnOnce()) -> Result<CacheLock> {
        if let Some(lock) = self.try_lock(name)? {
            return Ok(lock);
        }
        tell();
        let (path, file) = self.lock_file(name)?;
        file.lock().map_err(Error::io("lock", &path)).map(|()| CacheLock { _file: file })
    }

    /// Takes the lock called `name`, unless another has it.
    pub fn try_lock(&self, name: &str) -> Result<Option<CacheLock>> {
        let (path, file) = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(CacheLock { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::io("lock", &path)(error)),
        }
    }

    fn lock_file(&self, name: &str) -> Result<(PathBuf, File)> {
        let folder = self.root.join("locks");
        self.create(&folder)?;
        let path = folder.join(format!("{}.lock", name.replace('/', "%")));
        // Opened for writing, without which NFS refuses an exclusive lock.
        let file = File::options().append(true).create(true).open(&path);
        Ok((path, file.map_err(Error::io("write to the cache", &self.root))?))
    }
}

/// Makes `path` absolute and removes `..`, which in a container could lead through a folder that does not exist.
pub fn absolute(path: &Path) -> io::Result<PathBuf> {
    let step = |mut so_far: PathBuf, next| {
        if next == Component::ParentDir {
            so_far = so_far.canonicalize().unwrap_or(so_far);
            so_far.pop();
        } else {
            so_far.push(next);
        }
        so_far
    };
    Ok(std::path::absolute(path)?.components().fold(PathBuf::new(), step))
}

/// Lets everyone read `path`, and run or enter it if its owner can.
pub fn share(path: &Path) -> io::Result<()> {
    let mode = path.metadata()?.permissions().mode();
    let shared = mode | if mode & 0o100 == 0 { 0o444 } else { 0o555 };
    if shared == mode { Ok(()) } else { fs::set_permissions(path, fs::Permissions::from_mode(shared)) }
}

/// Writes a file of the cache whole or not at all, and readable by everyone.
pub fn write_shared(path: &Path, bytes: &[u8]) -> io::Result<()> {
    rankle_protocol::atomic_file::write_with(path, |file| {
        file.set_permissions(fs::Permissions::from_mode(file.metadata()?.permissions().mode() | 0o444))?;
        io::Write::write_all(file, bytes)
    })
}
