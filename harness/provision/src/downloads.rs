//! The verified archives in the cache, which toolchains share.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};
use std::thread;

use indicatif::ProgressBar;
use rankle_toolchain::packaged::{Archive, share};
use rankle_toolchain::{Cache, Config, Source};
use ring::digest::{Context, SHA256};

use crate::error::io;
use crate::mirror::Mirror;
use crate::wheel::Pip;
use crate::{Error, Result, conda, debian, progress};

const CONNECTIONS: usize = 4;

/// Where archives come from. Those that take a program to find are there only if some archive needs them.
struct Sources {
    conda: Mirror,
    pip: Option<Pip>,
    debian: Option<debian::Mirrors>,
}

pub(crate) fn folder(cache: &Cache) -> PathBuf {
    cache.root().join("downloads")
}

/// Returns the path of `archive` in the cache or, if it is only there, in an offline kit.
pub(crate) fn path(archive: &Archive, cache: &Cache) -> PathBuf {
    let own = folder(cache).join(file_name(archive));
    let carried = cache.carried().map(|kit| kit.join(file_name(archive)));
    carried.filter(|carried| carried.is_file() && !own.exists()).unwrap_or(own)
}

fn file_name(archive: &Archive) -> String {
    format!("{:.16}-{}", archive.sha256, archive.file.rsplit('/').next().unwrap_or_default())
}

fn is_stored(archive: &Archive, cache: &Cache) -> bool {
    sha256(&path(archive, cache)).is_ok_and(|found| found == archive.sha256)
}

/// Fails if the toolchain `name` needs a download and we are offline.
pub(crate) fn check_allowed(name: &str, archives: &[Archive], config: &Config) -> Result<()> {
    let lacking = archives.iter().find(|archive| config.offline && !is_stored(archive, &config.cache));
    match lacking {
        Some(archive) if path(archive, &config.cache).exists() => {
            Err(Error::Offline { what: format!("{name} (the cache's copy of {} is damaged)", archive.file) })
        }
        Some(_) => Err(Error::Offline { what: name.to_owned() }),
        None => Ok(()),
    }
}

/// Downloads those of `archives` that are absent or damaged.
pub(crate) fn fetch(archives: &[Archive], config: &Config) -> Result<()> {
    let mut wanted: Vec<&Archive> = archives.iter().filter(|it| !is_stored(it, &config.cache)).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    config.cache.create(&folder(&config.cache))?;
    let needs = |source| wanted.iter().any(|archive| archive.source == source);
    let sources = Sources {
        debian: needs(Source::Debian).then(|| debian::Mirrors::find(config)).transpose()?,
        pip: needs(Source::Pypi).then(|| Pip::find(config)).transpose()?,
        conda: conda::channel(config),
    };
    let bar = progress::bar("downloading", wanted.iter().map(|archive| archive.bytes).sum());
    // The queue is taken from its end, so the largest download starts first.
    wanted.sort_by_key(|archive| archive.bytes);
    let queue = Mutex::new(wanted);
    let failure = OnceLock::new();
    let next = || queue.lock().ok()?.pop().filter(|_| failure.get().is_none());
    thread::scope(|scope| {
        for _ in 0..CONNECTIONS {
            scope.spawn(|| {
                while let Some(archive) = next() {
                    if let Err(error) = fetch_one(archive, &sources, &config.cache, &bar) {
                        let _ = failure.set(error);
                    }
                }
            });
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

fn fetch_one(archive: &Archive, sources: &Sources, cache: &Cache, bar: &ProgressBar) -> Result<()> {
    let _lock = cache.lock(&format!("download-{:.2}", archive.sha256))?;
    if is_stored(archive, cache) {
        bar.inc(archive.bytes);
        return Ok(());
    }
    // The lock makes a fixed name safe, and an interrupted download is then overwritten.
    let partial = folder(cache).join(file_name(archive) + ".part");
    let downloaded = match (archive.source, &sources.pip, &sources.debian) {
        (Source::Pypi, Some(pip), _) => {
            pip.download_exactly(archive, &partial).map(|()| bar.inc(archive.bytes))
        }
        (Source::Debian, _, Some(mirrors)) => mirrors.download(archive, &partial, bar),
        _ => sources.conda.download(&archive.file, &(archive.bytes..=archive.bytes), &partial, bar),
    };
    downloaded.and_then(|()| keep(archive, &partial, cache)).inspect_err(|_| drop(fs::remove_file(&partial)))
}

/// Verifies the hash of the downloaded file, and moves it into the cache.
pub(crate) fn keep(archive: &Archive, partial: &Path, cache: &Cache) -> Result<()> {
    let found = sha256(partial).map_err(io("read", partial))?;
    if found != archive.sha256 {
        return Err(Error::Hash { file: archive.file.clone(), expected: archive.sha256.clone(), found });
    }
    let path = folder(cache).join(file_name(archive));
    share(partial).and_then(|()| fs::rename(partial, &path)).map_err(io("write", &path))
}

pub(crate) fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut context, mut buffer) = (File::open(path)?, Context::new(&SHA256), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex(context.finish().as_ref())),
            length => context.update(&buffer[..length]),
        }
    }
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
