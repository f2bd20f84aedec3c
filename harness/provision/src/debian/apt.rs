//! The mirrors of Debian that apt uses on this machine, with their proxies and passwords.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use url::Url;

use super::field;
use crate::http::Proxy;
use crate::mirror::Mirror;

/// The suites of Debian that have the same name in every release.
const SUITES: [&str; 6] = ["oldoldstable", "oldstable", "stable", "testing", "unstable", "sid"];

/// apt's configuration.
pub(super) struct Apt {
    /// Its settings, by their names in lower case.
    settings: BTreeMap<String, String>,
    /// The suites by which Debian's own archive is told from other repositories.
    suites: Vec<String>,
}

impl Apt {
    /// Reads the configuration, if the machine runs Debian. Ubuntu's archive, for one, has other packages.
    pub(super) fn of_this_machine() -> Option<Self> {
        let codename = debian_codename(&read("/etc/os-release".as_ref()))?;
        let dump = Command::new("apt-config").arg("dump").stdin(Stdio::null()).output().ok()?;
        Some(Self::new(&String::from_utf8_lossy(&dump.stdout), codename))
    }

    /// `dump` is what `apt-config dump` prints.
    fn new(dump: &str, codename: String) -> Self {
        let settings = dump.lines().filter_map(|line| line.strip_suffix("\";")?.split_once(" \""));
        Self {
            settings: settings.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect(),
            suites: SUITES.map(String::from).into_iter().chain([codename]).collect(),
        }
    }

    pub(super) fn mirrors(&self) -> Vec<Mirror> {
        self.addresses()
            .iter()
            .map(|url| Mirror::new(self.with_login(url).as_str(), self.proxy(url)))
            .collect()
    }

    /// The addresses of Debian's archive in the lists of sources.
    fn addresses(&self) -> Vec<Url> {
        let listed = self.files("sourcelist", "sourceparts").flat_map(|file| match file.extension() {
            Some(ending) if ending == "list" => self.in_lines(&read(&file)),
            Some(ending) if ending == "sources" => self.in_paragraphs(&read(&file)),
            _ => Vec::new(),
        });
        let mut urls = Vec::new();
        for url in listed.flat_map(expand).filter_map(|address| Url::parse(&address).ok()) {
            if ["http", "https", "file"].contains(&url.scheme()) && !urls.contains(&url) {
                urls.push(url);
            }
        }
        // Another maker's repository may have a suite of the same name, but rarely this path.
        urls.sort_by_key(|url| !url.path().trim_end_matches('/').ends_with("/debian"));
        urls
    }

    /// Reads lines such as `deb [options] ADDRESS SUITE COMPONENT...`.
    fn in_lines(&self, text: &str) -> Vec<String> {
        let address = |line: &str| {
            let (kind, rest) = line.split('#').next()?.trim().split_once(char::is_whitespace)?;
            let rest = rest.trim_start();
            let rest = if rest.starts_with('[') { rest.split_once(']')?.1 } else { rest };
            let [address, suite, components @ ..] = &Vec::from_iter(rest.split_whitespace())[..] else {
                return None;
            };
            self.is_debian(kind, suite, &components.join(" ")).then(|| address.to_string())
        };
        text.lines().filter_map(address).collect()
    }

    /// Reads the format of paragraphs, deb822.
    fn in_paragraphs(&self, text: &str) -> Vec<String> {
        let addresses = |paragraph: &str| {
            let [kinds, suites, components, enabled, addresses] =
                ["Types", "Suites", "Components", "Enabled", "URIs"]
                    .map(|it| field(paragraph, it).unwrap_or_default());
            let is_wanted =
                !enabled.eq_ignore_ascii_case("no") && self.is_debian(&kinds, &suites, &components);
            Vec::from_iter(addresses.split_whitespace().filter(|_| is_wanted).map(String::from))
        };
        text.split("\n\n").flat_map(addresses).collect()
    }

    fn is_debian(&self, kinds: &str, suites: &str, components: &str) -> bool {
        let has = |list: &str, word: &str| list.split_whitespace().any(|it| it == word);
        has(kinds, "deb") && has(components, "main") && self.suites.iter().any(|suite| has(suites, suite))
    }

    /// The proxy that apt's settings give `url`. Its address is empty if they ask for none.
    fn proxy(&self, url: &Url) -> Option<Proxy> {
        let host = url.host_str()?;
        // The settings for HTTP are the defaults for HTTPS.
        let general = [url.scheme(), "http"].map(|scheme| format!("Acquire::{scheme}::Proxy"));
        let names = general.clone().map(|name| format!("{name}::{host}")).into_iter().chain(general);
        names.into_iter().find_map(|variable| {
            let address = self.settings.get(&variable.to_lowercase()).filter(|it| !it.is_empty())?;
            Some(Proxy {
                variable,
                address: if address == "DIRECT" { String::new() } else { address.clone() },
            })
        })
    }

    /// `url` with the login that `auth.conf` has for it, if we may read that.
    fn with_login(&self, url: &Url) -> Url {
        let text = Vec::from_iter(self.files("netrc", "netrcparts").map(|file| read(&file))).join("\n");
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let words = Vec::from_iter(lines.flat_map(str::split_whitespace));
        let covers = |machine: &str| {
            // As in apt, a password goes out unencrypted only if its entry says `http://`.
            let scheme = if machine.contains("://") { "" } else { "https://" };
            Url::parse(&format!("{scheme}{machine}")).is_ok_and(|entry| {
                (entry.scheme(), entry.host()) == (url.scheme(), url.host())
                    && entry.port().is_none_or(|port| url.port() == Some(port))
                    && format!("{}/", url.path()).starts_with(entry.path())
            })
        };
        let mut entries = words.split(|word| *word == "machine").skip(1);
        let entry = entries.find(|entry| entry.first().is_some_and(|machine| covers(machine)));
        let mut url = url.clone();
        if let Some([_, pairs @ ..]) = entry.filter(|_| url.username().is_empty()) {
            let value = |key: &str| {
                pairs.chunks_exact(2).find(|pair| pair[0] == key).map(|it| it[1].replace('%', "%25"))
            };
            let _ = url.set_username(&value("login").unwrap_or_default());
            let _ = url.set_password(value("password").as_deref());
        }
        url
    }

    /// The file that the setting `Dir::Etc::{file}` names, and then those in the folder `Dir::Etc::{folder}`.
    fn files(&self, file: &str, folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
        let path = |name: &str| {
            PathBuf::from_iter(
                ["dir", "dir::etc", &format!("dir::etc::{name}")]
                    .iter()
                    .flat_map(|it| self.settings.get(*it)),
            )
        };
        let mut parts =
            Vec::from_iter(fs::read_dir(path(folder)).into_iter().flatten().flatten().map(|it| it.path()));
        parts.sort();
        [path(file)].into_iter().chain(parts)
    }
}

/// The name of the release that the text of `os-release` describes, if that is one of Debian.
fn debian_codename(os_release: &str) -> Option<String> {
    let value =
        |name: &str| Some(os_release.lines().find_map(|line| line.strip_prefix(name))?.trim_matches('"'));
    // Some derivatives, which use Debian's own archive, say which release they are made from.
    let own = (value("ID=") == Some("debian")).then(|| value("VERSION_CODENAME=").unwrap_or("sid"));
    value("DEBIAN_CODENAME=").or(own).map(String::from)
}

/// The addresses that a source stands for: those in a local list of mirrors, or else its own.
fn expand(address: String) -> Vec<String> {
    let list = address.strip_prefix("mirror+").and_then(|list| Url::parse(list).ok());
    match list.filter(|list| list.scheme() == "file").and_then(|list| list.to_file_path().ok()) {
        Some(list) => {
            read(&list).lines().filter_map(|line| Some(line.split_whitespace().next()?.to_owned())).collect()
        }
        None => vec![address],
    }
}

/// The text of a file with plain line ends, or nothing if it cannot be read.
fn read(file: &Path) -> String {
    const MOST_BYTES: u64 = 1 << 24;
    let text =
        fs::File::open(file).and_then(|file| rankle_text::input::read(file, MOST_BYTES)).unwrap_or_default();
    Vec::from_iter(text.replace("\r\n", "\n").split(['\r', '\n']).map(str::trim_end)).join("\n")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use tempfile::TempDir;

    use super::*;

    /// apt on bookworm, with these `files` in its folder and these further `settings`.
    fn apt(files: &[(&str, &[u8])], settings: &str) -> (Apt, TempDir) {
        let root = TempDir::new().unwrap();
        for (name, content) in files {
            let path = root.path().join("apt").join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
        }
        let dump = format!(
            "Dir {:?};\nDir::Etc \"apt\";\nDir::Etc::sourcelist \"sources.list\";\nDir::Etc::sourceparts \"parts\";\n\
             Dir::Etc::netrc \"auth.conf\";\nDir::Etc::netrcparts \"auth.conf.d\";\n{settings}",
            root.path()
        );
        (Apt::new(&dump, "bookworm".into()), root)
    }

    fn addresses(files: &[(&str, &[u8])]) -> Vec<String> {
        apt(files, "").0.addresses().iter().map(Url::to_string).collect()
    }

    #[rstest]
    fn only_debians_own_archive_is_taken_from_either_format(
        #[values("\n", "\r\n", " \n", "\r")] end: &str,
        #[values("", "\u{feff}")] mark: &str,
    ) {
        let lines = "deb https://maker.test/apt bookworm main\n\
            deb [ arch=amd64 signed-by=/key ] http://a.test/debian bookworm contrib main # a comment\n\
            #deb http://comment.test/debian bookworm main\n\
            deb-src http://sources.test/debian bookworm main\n\
            deb http://security.test/debian bookworm-security main\n\
            deb https://docker.test/debian bookworm stable\n\
            deb cdrom:disc bookworm main\n\
            deb http://a.test/debian sid main\n";
        let paragraphs = "Types: deb-src deb\n# URIs: http://comment.test/debian\nuris: http://b.test/debian\n \
            file:/srv/debian\nSuites: bookworm-updates bookworm\nComponents: main\n\n\
            Enabled: no\nTypes: deb\nURIs: http://off.test/debian\nSuites: bookworm\nComponents: main\n";
        let [lines, paragraphs] =
            [lines, paragraphs].map(|text| format!("{mark}{}", text.replace('\n', end)));
        let disabled = b"deb http://off.test/debian bookworm main";
        assert_eq!(
            addresses(&[
                ("sources.list", lines.as_bytes()),
                ("parts/a.sources", paragraphs.as_bytes()),
                ("parts/b.list.off", disabled)
            ]),
            ["http://a.test/debian", "http://b.test/debian", "file:///srv/debian", "https://maker.test/apt"]
        );
    }

    #[test]
    fn a_local_list_of_mirrors_is_read() {
        let list = tempfile::NamedTempFile::new().unwrap();
        fs::write(&list, "# near\nhttp://a.test/debian\tpriority:1\n\nhttps://b.test/debian\n").unwrap();
        let line = format!("deb mirror+file:{} stable main", list.path().display());
        assert_eq!(
            addresses(&[("sources.list", line.as_bytes())]),
            ["http://a.test/debian", "https://b.test/debian"]
        );
    }

    #[rstest]
    #[case("http://a.test", Some("http://general"))]
    #[case("https://a.test", Some("http://general"))]
    #[case("https://near.test", Some(""))]
    #[case("file:/srv", None)]
    fn a_hosts_own_proxy_wins(#[case] url: &str, #[case] expected: Option<&str>) {
        let (apt, _) =
            apt(&[], "Acquire::http::Proxy \"http://general\";\nAcquire::http::Proxy::near.test \"DIRECT\";");
        assert_eq!(apt.proxy(&url.parse().unwrap()).map(|it| it.address).as_deref(), expected);
    }

    #[rstest]
    #[case("https://a.test/debian", "https://me:p%40%25@a.test/debian")]
    #[case("https://a.test/other", "https://a.test/other")]
    #[case("http://a.test/debian", "http://a.test/debian")]
    #[case("http://b.test:81/debian", "http://you:q@b.test:81/debian")]
    #[case("http://b.test/debian", "http://b.test/debian")]
    fn a_password_goes_only_where_its_entry_says(#[case] url: &str, #[case] expected: &str) {
        let files: [(&str, &[u8]); 2] = [
            ("auth.conf", b"machine a.test/debian/\nlogin me\npassword p@%"),
            ("auth.conf.d/b.conf", b"# machine http://b.test\nmachine http://b.test:81 login you password q"),
        ];
        let (apt, _root) = apt(&files, "");
        assert_eq!(apt.with_login(&url.parse().unwrap()).as_str(), expected);
    }

    #[rstest]
    #[case("VERSION_CODENAME=trixie\nID=debian", Some("trixie"))]
    #[case("ID=\"debian\"", Some("sid"))]
    #[case("ID=linuxmint\nVERSION_CODENAME=faye\nDEBIAN_CODENAME=bookworm", Some("bookworm"))]
    #[case("ID=ubuntu\nID_LIKE=debian\nVERSION_CODENAME=noble", None)]
    fn only_debian_has_debians_archive(#[case] os_release: &str, #[case] expected: Option<&str>) {
        assert_eq!(debian_codename(os_release).as_deref(), expected);
    }
}
