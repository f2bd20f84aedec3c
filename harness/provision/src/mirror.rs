//! Reads files from a conda channel or a copy of Debian's archive, on a server or in a folder.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use indicatif::ProgressBar;
use url::Url;

use crate::error::io;
use crate::http::{Client, Failure, Proxy, describe};
use crate::{Error, Result, secrets};

const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];

pub(crate) struct Mirror {
    base: String,
    /// The proxy to use in place of the environment's.
    proxy: Option<Proxy>,
    /// The HTTP client, created lazily because a mirror in a local folder needs none.
    client: OnceLock<Result<Client, String>>,
}

impl Mirror {
    pub(crate) fn new(address: &str, proxy: Option<Proxy>) -> Self {
        Self { base: address.trim_end_matches('/').to_owned(), proxy, client: OnceLock::new() }
    }

    /// The mirror's address, without the password or token that it may hold.
    pub(crate) fn address(&self) -> String {
        secrets::address(&self.base)
    }

    /// Writes `file`, whose length must lie in `bytes`, to `target`.
    pub(crate) fn download(
        &self,
        file: &str,
        bytes: &RangeInclusive<u64>,
        target: &Path,
        bar: &ProgressBar,
    ) -> Result<()> {
        let found = self.download_if_there(file, bytes, target, bar)?;
        if found { Ok(()) } else { Err(self.failed(file, "not found")) }
    }

    /// Like [`Self::download`], but a file that the mirror lacks gives `false`.
    pub(crate) fn download_if_there(
        &self,
        file: &str,
        bytes: &RangeInclusive<u64>,
        target: &Path,
        bar: &ProgressBar,
    ) -> Result<bool> {
        let mut pauses = PAUSES.into_iter();
        loop {
            match self.attempt(file, bytes, target, bar) {
                Ok(()) => return Ok(true),
                Err(Failure::Absent) => return Ok(false),
                Err(Failure::Disk(error)) => return Err(io("write", target)(error)),
                Err(Failure::Permanent(reason)) => return Err(self.failed(file, &reason)),
                Err(Failure::Transient(reason)) => {
                    thread::sleep(pauses.next().ok_or_else(|| self.failed(file, &reason))?);
                }
            }
        }
    }

    pub(crate) fn failed(&self, file: &str, reason: &str) -> Error {
        let address = self.address();
        Error::Download { what: format!("{address}/{file}"), reason: reason.replace(&self.base, &address) }
    }

    fn attempt(
        &self,
        file: &str,
        bytes: &RangeInclusive<u64>,
        target: &Path,
        bar: &ProgressBar,
    ) -> Result<(), Failure> {
        let mut source = self.open(file)?;
        let mut output = File::create(target).map_err(Failure::Disk)?;
        let (mut buffer, mut received) = (vec![0; 1 << 16], 0);
        loop {
            let cut_off = |reason: String| {
                bar.dec(received);
                Failure::Transient(format!("cut off after {received} bytes: {reason}"))
            };
            let length = match source.read(&mut buffer) {
                Ok(0) if bytes.contains(&received) => return Ok(()),
                Ok(0) => return Err(cut_off(format!("expected {}", bytes.start()))),
                Ok(length) => length,
                Err(error) => return Err(cut_off(describe(&error))),
            };
            received += length as u64;
            if received > *bytes.end() {
                return Err(Failure::Permanent(format!(
                    "it is longer than the expected {} bytes",
                    bytes.end()
                )));
            }
            output.write_all(&buffer[..length]).map_err(Failure::Disk)?;
            bar.inc(length as u64);
        }
    }

    fn open(&self, file: &str) -> Result<Box<dyn Read>, Failure> {
        let address = format!("{}/{file}", self.base);
        let in_url = || Url::parse(&address).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok();
        if let Some(path) = address.starts_with('/').then(|| PathBuf::from(&address)).or_else(in_url) {
            return match File::open(path) {
                Ok(file) => Ok(Box::new(file)),
                Err(error) if error.kind() == ErrorKind::NotFound => Err(Failure::Absent),
                Err(error) => Err(Failure::Permanent(error.to_string())),
            };
        }
        if !["http://", "https://"].iter().any(|scheme| address.starts_with(scheme)) {
            return Err(Failure::Permanent("a mirror starts with https://, http://, file:// or /".into()));
        }
        let client = self.client.get_or_init(|| Client::from_environment(self.proxy.clone()));
        let client = client.as_ref().map_err(|reason| Failure::Permanent(reason.clone()))?;
        Ok(Box::new(client.get(&address)?))
    }
}
