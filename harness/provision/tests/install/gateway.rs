//! Proxies and front servers on loopback, which pass requests on to a site's mirror and keep a log of them.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::site::Site;

type Log = Mutex<Vec<String>>;

pub struct Gateway {
    /// Its address and port.
    pub host: String,
    log: Arc<Log>,
}

impl Gateway {
    fn start(handle: impl Fn(TcpStream, &Log) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let gateway = Self { host: listener.local_addr().unwrap().to_string(), log: Arc::default() };
        let shared = Arc::new((handle, Arc::clone(&gateway.log)));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = Arc::clone(&shared);
                thread::spawn(move || shared.0(stream, &shared.1));
            }
        });
        gateway
    }

    /// Both a web server and an HTTP proxy.
    pub fn open(site: &Site) -> Self {
        Self::answering(site, |_| None)
    }

    /// The same, but `answer` sees the head of each request, and may give a status and headers in its place.
    pub fn answering(site: &Site, answer: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Self {
        let mirror = site.address.replace("http://", "");
        Self::start(move |mut stream, log| {
            let head = read_head(&mut stream, log)?;
            if let Some(answer) = answer(&head) {
                write!(stream, "HTTP/1.1 {answer}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            } else if head.starts_with("CONNECT ") {
                stream.write_all(b"HTTP/1.1 200 Connected\r\n\r\n")?;
                tunnel(stream, target(&head).rsplit(':').next().unwrap().parse().unwrap())
            } else {
                relay(&head, &mirror, &mut stream)
            }
        })
    }

    /// The same, but it refuses with `status` unless `header` has `login`, which is `user:password`.
    pub fn demanding(site: &Site, status: u16, header: &str, login: &str) -> Self {
        let wanted = format!("\r\n{header}: Basic {}\r\n", BASE64_STANDARD.encode(login));
        let in_lower_case = wanted.replacen(header, &header.to_lowercase(), 1);
        let has_login = move |head: &str| head.contains(&wanted) || head.contains(&in_lower_case);
        Self::answering(site, move |head| (!has_login(head)).then(|| format!("{status} Refused")))
    }

    /// A web server with TLS. It writes its authority to `authorities/ours.pem` in the site's folder.
    pub fn with_tls(site: &Site) -> Self {
        let (authority_key, key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.key_usages = vec![rcgen::KeyUsagePurpose::KeyCertSign];
        authority.distinguished_name.push(DnType::CommonName, "Test authority");
        fs::create_dir(site.path("authorities")).unwrap();
        fs::write(site.path("authorities/ours.pem"), authority.self_signed(&authority_key).unwrap().pem())
            .unwrap();
        let mut server = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        server.use_authority_key_identifier_extension = true;
        let certificate = server.signed_by(&key, &Issuer::new(authority, authority_key)).unwrap();
        Self::presenting(site, certificate, &key)
    }

    /// A web server with TLS and a certificate of the test's own.
    pub fn presenting(site: &Site, certificate: rcgen::Certificate, key: &KeyPair) -> Self {
        let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
        #[allow(deprecated, reason = "the product uses this provider too")]
        let tls =
            ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate.into()], key);

        let (tls, mirror) = (Arc::new(tls.unwrap()), site.address.replace("http://", ""));
        Self::start(move |stream, log| {
            let mut stream = StreamOwned::new(ServerConnection::new(Arc::clone(&tls)).unwrap(), stream);
            relay(&read_head(&mut stream, log)?, &mirror, &mut stream)?;
            stream.conn.send_close_notify();
            stream.flush()
        })
    }

    /// A SOCKS5 proxy that asks for a password, and logs `user:password host`.
    pub fn socks() -> Self {
        Self::start(|mut stream, log| {
            let counted = |stream: &mut TcpStream| {
                let [length] = read(stream)?;
                let mut bytes = vec![0; length.into()];
                stream.read_exact(&mut bytes).map(|()| String::from_utf8_lossy(&bytes).into_owned())
            };
            let (_version, _methods) = (read::<1>(&mut stream)?, counted(&mut stream)?);
            stream.write_all(&[5, 2])?;
            let (_version, user, password) =
                (read::<1>(&mut stream)?, counted(&mut stream)?, counted(&mut stream)?);
            stream.write_all(&[1, 0])?;
            let host = match read(&mut stream)? {
                [_, _, _, 1] => std::net::Ipv4Addr::from(read::<4>(&mut stream)?).to_string(),
                _ => counted(&mut stream)?,
            };
            let port = u16::from_be_bytes(read(&mut stream)?);
            log.lock().unwrap().push(format!("{user}:{password} {host}"));
            stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
            tunnel(stream, port)
        })
    }

    pub fn requests(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }

    /// Checks that there were requests, and that each of them `holds`.
    #[track_caller]
    pub fn assert_each(&self, holds: impl Fn(&str) -> bool) {
        let requests = self.requests();
        assert!(!requests.is_empty() && requests.iter().all(|request| holds(request)), "{requests:?}");
    }
}

/// The path, address or host that a request asks for.
pub fn target(head: &str) -> &str {
    head.split(' ').nth(1).unwrap_or_default()
}

fn read<const LENGTH: usize>(stream: &mut impl Read) -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

fn read_head(stream: &mut impl Read, log: &Log) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(read::<1>(stream)?[0].into());
    }
    log.lock().unwrap().push(head.clone());
    Ok(head)
}

fn relay(head: &str, mirror: &str, client: &mut impl Write) -> io::Result<()> {
    let target = target(head);
    let path = target.strip_prefix("http://").map_or(target, |rest| &rest[rest.find('/').unwrap()..]);
    let mut mirror = TcpStream::connect(mirror)?;
    write!(mirror, "GET {path} HTTP/1.1\r\n\r\n")?;
    io::copy(&mut mirror, client).map(drop)
}

fn tunnel(mut client: TcpStream, port: u16) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    let (mut from_client, mut to_server) = (client.try_clone()?, server.try_clone()?);
    thread::spawn(move || io::copy(&mut from_client, &mut to_server));
    io::copy(&mut server, &mut client)?;
    client.shutdown(Shutdown::Write)
}
