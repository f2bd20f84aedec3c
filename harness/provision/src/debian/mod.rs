//! Packages from Debian's archive, with no root and no dpkg.

mod apt;
mod glibc;
mod index;
mod link;
mod mirrors;
mod unpack;

pub(crate) use glibc::check_glibc;
pub(crate) use index::resolve;
pub(crate) use link::{check_can_link, link};
pub(crate) use mirrors::Mirrors;
pub(crate) use unpack::unpack;

/// The value of a field in one paragraph of Debian's control format, with its continuation lines.
fn field(paragraph: &str, name: &str) -> Option<String> {
    let mut lines = paragraph.lines().filter(|line| !line.starts_with('#'));
    let (_, first) =
        lines.find_map(|line| line.split_once(':').filter(|(key, _)| key.eq_ignore_ascii_case(name)))?;
    let rest = lines.take_while(|line| line.starts_with([' ', '\t']));
    Some(rest.fold(first.to_owned(), |value, line| value + line).trim().to_owned())
}
