//! Reads files from conda-forge or a mirror of it.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use indicatif::ProgressBar;
use rankle_toolchain::Config;
use rattler_conda_types::ChannelConfig;
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::Url;

use crate::error::io;
use crate::{Error, Result};

const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
const CONNECT_PATIENCE: Duration = Duration::from_secs(20);
/// A caching mirror says nothing while it fetches a large file for the first time.
const READ_PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Channel {
    base: String,
    agent: Agent,
}

enum Failure {
    Absent,
    /// Worth another try.
    Passing(String),
    Lasting(String),
    Disk(io::Error),
}

impl Channel {
    pub(crate) fn new(config: &Config) -> Self {
        let public = || {
            let defaults = ChannelConfig::default_with_root_dir(PathBuf::new());
            rattler_conda_types::Channel::from_name("conda-forge", &defaults).base_url.to_string()
        };
        let base = config.mirrors.conda.clone().unwrap_or_else(public).trim_end_matches('/').to_owned();
        // These are the system's, or those that SSL_CERT_FILE and SSL_CERT_DIR name.
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        #[allow(deprecated, reason = "the other provider is a large C build, and hashes guard what we fetch")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .root_certs(RootCerts::Specific(Arc::new(roots)))
            .build();
        let settings = Agent::config_builder()
            .tls_config(tls)
            .user_agent(concat!("rankle/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(CONNECT_PATIENCE))
            .timeout_per_read(Some(READ_PATIENCE));
        Self { base, agent: settings.build().new_agent() }
    }

    /// The channel's address, without the password or token that it may hold.
    pub(crate) fn address(&self) -> String {
        let Some((scheme, rest)) = self.base.split_once("://") else { return self.base.clone() };
        let mut parts: Vec<&str> = rest.rsplit('@').next().unwrap_or(rest).split('/').collect();
        if let [_, "t", token, ..] = &mut parts[..] {
            *token = "***";
        }
        format!("{scheme}://{}", parts.join("/"))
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

    /// Like [`Self::download`], but a file that the channel lacks gives `false`.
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
                Err(Failure::Lasting(reason)) => return Err(self.failed(file, &reason)),
                Err(Failure::Passing(reason)) => {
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
                Failure::Passing(format!("cut off after {received} bytes: {reason}"))
            };
            let length = match source.read(&mut buffer) {
                Ok(0) if bytes.contains(&received) => return Ok(()),
                Ok(0) => return Err(cut_off(format!("expected {}", bytes.start()))),
                Ok(length) => length,
                Err(error) => return Err(cut_off(error.to_string())),
            };
            received += length as u64;
            if received > *bytes.end() {
                return Err(Failure::Lasting(format!(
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
                Err(error) => Err(Failure::Lasting(error.to_string())),
            };
        }
        if !["http://", "https://"].iter().any(|scheme| address.starts_with(scheme)) {
            return Err(Failure::Lasting("a mirror starts with https://, http://, file:// or /".into()));
        }
        Ok(Box::new(self.agent.get(&address).call().map_err(classify)?.into_body().into_reader()))
    }
}

fn classify(error: ureq::Error) -> Failure {
    match error {
        ureq::Error::StatusCode(404) => Failure::Absent,
        ureq::Error::StatusCode(status @ (408 | 429 | 500..)) => {
            Failure::Passing(format!("HTTP status {status}"))
        }
        ureq::Error::StatusCode(status) => Failure::Lasting(format!("HTTP status {status}")),
        error if error.to_string().contains("certificate") => {
            Failure::Lasting(format!("{error}; SSL_CERT_FILE can name the authority to trust"))
        }
        ureq::Error::Io(error) => Failure::Passing(error.to_string()),
        error => Failure::Lasting(error.to_string()),
    }
}
