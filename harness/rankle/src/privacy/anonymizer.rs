//! Removes the user's folders, the user's name and host names from what is meant for other people.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use rankle_protocol::confinement::{HOST_NAME, USER_NAME};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use uzers::os::unix::UserExt;

use super::{Mask, is_whole_word, replaced};

/// Matches any user's home folder.
static HOME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)/home/[\w.@-]+").expect("the pattern is valid"));
/// Matches the domain that follows a host's short name.
static DOMAIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)^(\.[A-Za-z][A-Za-z0-9-]+){2,}").expect("the pattern is valid"));

/// User and host names that are not masked: they identify nobody, and in arguments and logs mostly mean something
/// else.
const COMMON_WORDS: [&str; 14] = [
    USER_NAME, HOST_NAME, "root", "admin", "test", "build", "dev", "main", "master", "node", "server",
    "worker", "cpu", "gpu",
];

/// Who made a record, and where. It lets an [`Anonymizer`] do its work on another machine, and is in no bundle.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Author {
    /// The user's names.
    pub users: Vec<String>,
    /// The user's homes.
    pub homes: Vec<PathBuf>,
    /// The machine's name.
    pub host: String,
    /// Where rankle was started.
    pub working_folder: PathBuf,
    /// The cache folder, which held the toolchains.
    pub cache: PathBuf,
    /// The folder of the run.
    pub run: PathBuf,
}

impl Author {
    /// Whoever runs this process, with no cache and no run.
    pub fn here() -> Self {
        let account = uzers::get_user_by_uid(uzers::get_effective_uid());
        let names = ["USER", "LOGNAME", "SUDO_USER"].into_iter().filter_map(std::env::var_os);
        let names = names.chain(account.as_ref().map(|it| it.name().to_owned()));
        let homes =
            std::env::home_dir().into_iter().chain(account.as_ref().map(|it| it.home_dir().to_owned()));
        Self {
            users: names.filter_map(|name| name.into_string().ok()).collect(),
            homes: homes.filter(|home| home.to_str().is_some()).collect(),
            host: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            working_folder: std::env::current_dir()
                .ok()
                .filter(|it| it.to_str().is_some())
                .unwrap_or_default(),
            ..Self::default()
        }
    }
}

/// Replaces folders with `~`, `.`, `<cache>` and `<run>`, and names with `<user>` and `<host>`.
///
/// ```
/// use rankle::privacy::{Anonymizer, Author, Mask};
///
/// let mut author = Author::default();
/// (author.users, author.homes, author.host) = (vec!["ada".into()], vec!["/u/ada".into()], "n17".into());
/// let mut anonymizer = Anonymizer::default();
/// anonymizer.add_author(&author);
/// assert_eq!(anonymizer.mask("[n17:99] ada cannot adapt /u/ada/in"), "[<host>:99] <user> cannot adapt ~/in");
/// ```
#[derive(Debug, Clone, Default)]
pub struct Anonymizer {
    replacements: BTreeMap<String, (Kind, String)>,
    hosts: usize,
    finder: OnceLock<AhoCorasick>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Folder,
    User,
    Host,
}

impl Anonymizer {
    /// Whether `text` contains a placeholder for a folder or a name, so that it no longer means what it did.
    pub fn has_changed(text: &str) -> bool {
        text.starts_with("~/") || ["<cache>", "<run>", "<user>", "<host"].iter().any(|it| text.contains(it))
    }

    /// Adds all the names and folders that identify `author`.
    pub fn add_author(&mut self, author: &Author) {
        self.add_folder(&author.working_folder, ".");
        author.homes.iter().for_each(|home| self.add_folder(home, "~"));
        self.add_folder(&author.cache, "<cache>");
        self.add_folder(&author.run, "<run>");
        let users = author.users.iter().filter(|user| !COMMON_WORDS.contains(&user.as_str()));
        users.for_each(|user| self.add(user, Kind::User, "<user>"));
        self.add_host(&author.host);
    }

    /// Adds a folder, also under the path that its links lead to.
    pub fn add_folder(&mut self, folder: &Path, replacement: &str) {
        let is_identifying = |folder: &PathBuf| {
            folder.is_absolute()
                && !["/", "/tmp", "/dev", "/dev/shm", "/etc", "/opt", "/usr", "/var"]
                    .map(Path::new)
                    .contains(&&**folder)
                && !["/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib"].iter().any(|it| folder.starts_with(it))
        };
        for folder in [Ok(folder.components().collect()), folder.canonicalize()]
            .into_iter()
            .flatten()
            .filter(is_identifying)
        {
            self.add(&folder.to_string_lossy(), Kind::Folder, replacement);
        }
    }

    /// Adds a machine. Each gets a number of its own, so that a reader can still tell them apart.
    pub fn add_host(&mut self, host: &str) {
        let is_address = host.parse::<std::net::IpAddr>().is_ok();
        let short = host.split('.').next().filter(|_| !is_address).unwrap_or(host);
        let is_virtual = short.strip_prefix("host").is_some_and(|number| number.parse::<u8>().is_ok());
        // If the short name is a common word, mask the full name, which still identifies the site.
        let short = if COMMON_WORDS.contains(&short) { host } else { short };
        if short.is_empty() || COMMON_WORDS.contains(&short) || is_virtual {
            return;
        }
        self.hosts += usize::from(!self.replacements.contains_key(short));
        let new = if self.hosts > 1 { format!("<host{}>", self.hosts) } else { "<host>".into() };
        let replacement = self.replacements.get(short).map_or(new, |(_, known)| known.clone());
        [short, host].iter().for_each(|name| self.add(name, Kind::Host, &replacement));
    }

    fn add(&mut self, text: &str, kind: Kind, replacement: &str) {
        if !text.is_empty() {
            self.replacements.entry(text.to_owned()).or_insert((kind, replacement.to_owned()));
            self.finder.take();
        }
    }

    /// Finds the ranges of `text` to replace, where `wanted` accepts their kind and position.
    fn find(&self, text: &[u8], wanted: impl Fn(Kind, &Range<usize>) -> bool) -> Vec<(Range<usize>, &str)> {
        let build = || {
            AhoCorasick::new(self.replacements.keys()).expect("names are far below the automaton's limits")
        };
        let known = self.finder.get_or_init(build).find_overlapping_iter(text).filter_map(|found| {
            let (kind, replacement) = self.replacements.get(str::from_utf8(&text[found.range()]).ok()?)?;
            let is_whole = match kind {
                Kind::Folder => is_whole_folder(text, &found.range()),
                // A short name can be a part of any identifier, as `vm` is of `process_vm_readv`.
                _ => is_whole_word(text, &found.range(), |it| {
                    it.is_ascii_alphanumeric() || it == b'_' && found.len() < 5
                }),
            };
            let domain =
                DOMAIN.find(&text[found.end()..]).filter(|_| *kind == Kind::Host).map_or(0, |it| it.len());
            (is_whole && wanted(*kind, &found.range()))
                .then_some((found.start()..found.end() + domain, &**replacement))
        });
        let homes = HOME.find_iter(text).filter(|home| starts_a_path(text, home.start()));
        known.chain(homes.map(|home| (home.range(), "~"))).collect()
    }
}

fn is_letter(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-".contains(byte)
}

/// Returns the characters right before `text[start]` that could be the first part of a path.
fn word_before(text: &[u8], start: usize) -> &[u8] {
    text[..start].rsplit(|byte| !is_letter(byte) && !b"/.".contains(byte)).next().unwrap_or_default()
}

/// Whether what is at `start` is not the end of a longer path. It may follow `-I`, `file://` or an escaped newline.
fn starts_a_path(text: &[u8], start: usize) -> bool {
    match word_before(text, start) {
        [] | [.., b'/'] => true,
        word @ [b'-', ..] => !word.contains(&b'/'),
        _ => text[..start].ends_with(b"\\n"),
    }
}

/// Whether `text[range]` is neither the start of a longer name nor the end of a longer path.
fn is_whole_folder(text: &[u8], range: &Range<usize>) -> bool {
    // In a binary any byte can precede a path, and one with several components is unlikely to be there by chance.
    let is_long = text[range.clone()][1..].contains(&b'/') && !word_before(text, range.start).contains(&b'/');
    !text.get(range.end).is_some_and(is_letter) && (is_long || starts_a_path(text, range.start))
}

impl Mask for Anonymizer {
    fn in_text<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        replaced(text, self.find(text, |_, _| true))
    }

    fn in_program<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let blank = |range: &Range<usize>| {
            Vec::from_iter(bytes[range.clone()].iter().map(|it| if *it == b'/' { b'/' } else { b'x' }))
        };
        let found = self.find(bytes, |kind, range| is_in_path(bytes, kind, range));
        replaced(bytes, found.into_iter().map(|(range, _)| (range.clone(), blank(&range))).collect())
    }

    fn in_name<'a>(&self, name: &'a [u8]) -> Cow<'a, [u8]> {
        replaced(name, self.find(name, |kind, range| is_in_path(name, kind, range)))
    }
}

fn is_in_path(text: &[u8], kind: Kind, range: &Range<usize>) -> bool {
    let is_component =
        text[..range.start].ends_with(b"/") && text.get(range.end).is_none_or(|it| *it == b'/');
    kind == Kind::Folder || is_component
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn anonymizer() -> Anonymizer {
        let (users, homes) = (vec!["max".into(), "root".into()], vec!["/u/max".into()]);
        let author = Author {
            users,
            homes,
            host: "vm".into(),
            working_folder: "/u/max/app".into(),
            ..Author::default()
        };
        let mut anonymizer = Anonymizer::default();
        anonymizer.add_author(&author);
        ["n2.lab.invalid", "host0", "localhost"].iter().for_each(|host| anonymizer.add_host(host));
        anonymizer
    }

    #[rstest]
    #[case("-I/u/max/app/inc /u/max/apple /u/maxi /home/eve/x", "-I./inc ~/apple /u/maxi ~/x")]
    #[case(
        "ui/home/view.h https://h.invalid/home/a /gpfs/u/max",
        "ui/home/view.h https://h.invalid/home/a /gpfs/u/<user>"
    )]
    #[case("/scratch/max/in, max@vm", "/scratch/<user>/in, <user>@<host>")]
    #[case("sm_segment.vm.0 vm.lab.invalid n2 n2.lab.invalid", "sm_segment.<host>.0 <host> <host2> <host2>")]
    #[case(
        "process_vm_readv max_count root=0 host0 localhost",
        "process_vm_readv max_count root=0 host0 localhost"
    )]
    fn names_and_folders_go(#[case] text: &str, #[case] anonymous: &str) {
        assert_eq!(anonymizer().mask(text), anonymous);
    }

    #[test]
    fn a_common_word_stays_and_a_full_name_that_starts_with_it_goes() {
        let mut anonymizer = Anonymizer::default();
        anonymizer.add_host("gpu.lab.invalid");
        assert_eq!(anonymizer.mask("--device gpu on gpu.lab.invalid"), "--device gpu on <host>");
    }

    #[test]
    fn a_program_keeps_its_length_and_its_identifiers() {
        assert_eq!(*anonymizer().in_program(b"max(vm)\0/u/max/app/a.c"), *b"max(vm)\0/x/xxx/xxx/a.c");
    }
}
