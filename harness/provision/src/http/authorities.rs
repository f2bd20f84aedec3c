//! The certificate authorities that downloads trust.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use rustls::client::WebPkiServerVerifier;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

use super::self_signed::Verifier;

/// The variables that name a CA file or folder. The first one that is set wins.
const BUNDLE_VARIABLES: [&str; 2] = ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];

pub(super) struct Authorities {
    pub(super) tls: ClientConfig,
    /// What is wrong with the CA bundle that the user named.
    pub(super) mistake: Option<String>,
}

impl Authorities {
    pub(super) fn from_environment() -> Self {
        // Load the system's certificates, or those that SSL_CERT_FILE and SSL_CERT_DIR name.
        let mut trusted = load_native_certs().certs;
        // That loader misses a certificate behind a byte order mark.
        trusted.extend(named_path("SSL_CERT_FILE").iter().flat_map(|path| read(path)));
        let mistake = bundle().map(|bundle| trusted.extend(bundle)).err();
        Self { tls: trusting(trusted), mistake }
    }
}

fn trusting(trusted: Vec<CertificateDer<'static>>) -> ClientConfig {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    #[allow(deprecated, reason = "the other provider is a large C build, and hashes guard what we fetch")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_safe_default_protocol_versions()
        .expect("ring has ciphers for the default versions");
    let builder = match WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider).build() {
        Ok(standard) => {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier { standard, trusted }))
        }
        // A machine with no authorities can still use `http://`.
        Err(_) => builder.with_root_certificates(RootCertStore::empty()),
    };
    builder.with_no_client_auth()
}

fn named_path(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn bundle() -> Result<Vec<CertificateDer<'static>>, String> {
    let named = BUNDLE_VARIABLES.into_iter().find_map(|variable| Some((variable, named_path(variable)?)));
    let Some((variable, path)) = named else { return Ok(Vec::new()) };
    let certificates = read(&path);
    match certificates.len() {
        0 if !path.exists() => Err(format!("{variable} names {path:?}, which does not exist")),
        0 => Err(format!("{variable} names {path:?}, in which no PEM certificate can be read")),
        _ => Ok(certificates),
    }
}

fn read(path: &Path) -> Vec<CertificateDer<'static>> {
    if path.is_dir() {
        return load_certs_from_paths(None, Some(path)).certs;
    }
    let bytes = fs::read(path).unwrap_or_default();
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    CertificateDer::pem_slice_iter(text.as_bytes()).flatten().collect()
}
