//! A mirror on loopback, and an empty cache that is set to use it.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard};

use rankle_provision::install;
use rankle_toolchain::packaged::platform;
use rankle_toolchain::{Cache, Config, Located, Toolchain, locate};
use serde_json::json;
use tar::EntryType;
use tempfile::TempDir;

use crate::packages::{Conda, placeholder};
use crate::server::{send, serve};

/// No pin has this name, so it is resolved from the mirror's index.
pub const NAME: &str = "mpich-9.1.0";
pub const ARCHIVE: &str = "mpich-9.1.0-0.conda";

/// The package behind [`NAME`].
pub fn mpich() -> Conda {
    let old = placeholder();
    Conda::new("mpich", "9.1.0")
        .needs("hwloc <3")
        .file("lib/libmpi.so.12", &format!("code\0{old}/lib:{old}/lib64\0more code"))
        .relocating("lib/libmpi.so.12", "binary")
        .member("lib/libmpi.so", EntryType::Symlink, "../lib/libmpi.so.12")
        .file("include/mpi.h", "#define FROM_THE_TOOLCHAIN 42\n")
        .file("bin/mpicc", &format!("#!/bin/sh\nprefix={old}\nexec $MPICH_CC -I$prefix/include \"$@\"\n"))
        .relocating("bin/mpicc", "text")
}

/// What the mirror does in place of sending a file.
#[derive(Clone)]
pub enum Mishap {
    Status(u16),
    Body(&'static str),
    HangUp,
    FlippedByte,
    OneByteMore,
    /// Promises the whole file, and closes after ten bytes.
    Cut,
    /// Closes after ten bytes, having promised no length.
    CutUnannounced,
    /// Sends ten bytes, hands the test a sender, and sends the rest once that is dropped.
    Stall(Sender<Sender<()>>),
}

#[derive(Default)]
pub struct Mirror {
    pub files: HashMap<String, Vec<u8>>,
    /// By the end of a path, with the number of requests that it befalls.
    mishaps: Vec<(&'static str, Mishap, usize)>,
    pub requests: Vec<String>,
}

pub struct Site {
    pub config: Config,
    pub address: String,
    mirror: Arc<Mutex<Mirror>>,
    folder: TempDir,
}

impl Site {
    pub fn new() -> Self {
        Self::with(&[mpich()])
    }

    /// A channel with `packages`, and two versions of a dependency.
    pub fn with(packages: &[Conda]) -> Self {
        let mut mirror = Mirror::default();
        let hwloc = |version| Conda::new("hwloc", version).file("lib/libhwloc.so", version).in_bzip2();
        let mut index = json!({"packages": {}, "packages.conda": {}});
        for package in packages.iter().chain(&[hwloc("2.0"), hwloc("3.0")]) {
            let name = package.file_name();
            index[if name.ends_with(".conda") { "packages.conda" } else { "packages" }][&name] =
                package.record();
            mirror.files.insert(format!("{}/{name}", platform()), package.bytes());
        }
        let index = zstd::encode_all(index.to_string().as_bytes(), 1).unwrap();
        mirror.files.insert(format!("{}/repodata.json.zst", platform()), index);
        mirror.files.insert("noarch/repodata.json".into(), b"{}".into());

        let mirror = Arc::new(Mutex::new(mirror));
        let shared = Arc::clone(&mirror);
        let address = serve(move |path, stream| reply(&shared, path, stream));
        let mut site = Self { config: Config::default(), address, mirror, folder: TempDir::new().unwrap() };
        site.config.mirrors.conda = Some(site.address.clone());
        site.config.mirrors.pypi = Some(format!("{}/simple", site.address));
        site.config.mirrors.debian = Some(site.address.clone());
        site.use_cache("cache");
        site
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(relative)
    }

    pub fn use_cache(&mut self, relative: &str) {
        self.config.cache = Cache::new(self.path(relative));
    }

    pub fn mirror(&self) -> MutexGuard<'_, Mirror> {
        self.mirror.lock().unwrap()
    }

    pub fn befall(&self, file: &'static str, mishap: Mishap, times: usize) {
        self.mirror().mishaps = vec![(file, mishap, times)];
    }

    pub fn repair(&self) {
        self.mirror().mishaps.clear();
    }

    pub fn requests_for(&self, file: &str) -> usize {
        self.mirror().requests.iter().filter(|path| path.ends_with(file)).count()
    }

    /// Installs [`NAME`], checks that it is whole, and gives its prefix.
    #[track_caller]
    pub fn installs(&self) -> PathBuf {
        let Toolchain { mut roots, mpi, .. } = install(NAME, &self.config).unwrap();
        assert!(fs::read(mpi.unwrap().library).unwrap().ends_with(b"\0more code"));
        assert_eq!(fs::read(roots[0].join("lib/libhwloc.so")).unwrap(), b"2.0");
        roots.remove(0)
    }

    /// Checks that installing `name` fails with one line that holds `says`, and gives the line.
    #[track_caller]
    pub fn refuses(&self, name: &str, says: &str) -> String {
        let message = install(name, &self.config).unwrap_err().to_string();
        assert!(message.contains(says), "{message}");
        assert!(!message.contains(char::is_control), "{message:?}");
        assert_eq!(locate(name, &self.config).unwrap(), Located::NotInstalled);
        message
    }

    /// The stored files whose names end in `suffix`.
    pub fn downloads(&self, suffix: &str) -> Vec<PathBuf> {
        let mut paths = entries(&self.config.cache.root().join("downloads"));
        paths.retain(|path| path.to_string_lossy().ends_with(suffix));
        paths
    }
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}

fn reply(mirror: &Mutex<Mirror>, path: &str, stream: &mut TcpStream) -> io::Result<()> {
    let (file, mishap) = {
        let mut mirror = mirror.lock().unwrap();
        mirror.requests.push(path.to_owned());
        let due = mirror.mishaps.iter_mut().find(|(file, _, times)| path.ends_with(file) && *times > 0);
        let mishap = due.map(|(_, mishap, times)| {
            *times -= 1;
            mishap.clone()
        });
        (mirror.files.get(path).cloned(), mishap)
    };
    let Some(mut body) = file else { return send(stream, 404, 0, b"") };
    match mishap {
        None => {}
        Some(Mishap::Body(text)) => body = text.into(),
        Some(Mishap::FlippedByte) => body[40] ^= 1,
        Some(Mishap::OneByteMore) => body.push(0),
        Some(Mishap::HangUp) => return Ok(()),
        Some(Mishap::Status(status)) => return send(stream, status, 0, b""),
        Some(Mishap::Cut) => return send(stream, 200, body.len(), &body[..10]),
        Some(Mishap::CutUnannounced) => {
            return stream
                .write_all(&[b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", &body[..10]].concat());
        }
        Some(Mishap::Stall(test)) => {
            send(stream, 200, body.len(), &body[..10])?;
            let (hold, dropped) = channel();
            test.send(hold).unwrap();
            dropped.recv().unwrap_err();
            return stream.write_all(&body[10..]);
        }
    }
    send(stream, 200, body.len(), &body)
}
