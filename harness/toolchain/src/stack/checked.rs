//! Checks the values of a `stack.toml` while they are deserialized, so that a mistake is shown at its own line.

use std::path::{Component, Path};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::{CauseSpec, FORMAT};

/// Declares a function that deserializes a list of strings, and passes each through `$check`.
macro_rules! list_of {
    ($function:ident, $check:ident) => {
        pub fn $function<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<String>, D::Error> {
            #[derive(Deserialize)]
            #[serde(try_from = "String")]
            struct Item(String);

            impl TryFrom<String> for Item {
                type Error = String;

                fn try_from(text: String) -> Result<Self, String> {
                    $check(&text).map(Self)
                }
            }
            Ok(items::<D, Item>(list)?.into_iter().map(|item| item.0).collect())
        }
    };
}

list_of!(libraries, library_stem);
list_of!(marks, mark);
list_of!(patterns, pattern);
list_of!(phrases, phrase);
list_of!(variables, variable);

/// Deserializes a list. A mistake that is found after an item was parsed gets that item's line, and not the list's.
pub fn items<'de, D: Deserializer<'de>, T: Deserialize<'de>>(list: D) -> Result<Vec<T>, D::Error> {
    /// The TOML parser adds its position to any error that comes out of a newtype.
    #[derive(Deserialize)]
    struct WithPosition<T>(T);

    Ok(Vec::<WithPosition<T>>::deserialize(list)?.into_iter().map(|item| item.0).collect())
}

pub fn format<'de, D: Deserializer<'de>>(number: D) -> Result<u32, D::Error> {
    match u32::deserialize(number)? {
        FORMAT => Ok(FORMAT),
        other => Err(D::Error::custom(format!(
            "the stack has format {other}, and this rankle reads format {FORMAT}"
        ))),
    }
}

/// Whether `name` can name a stack or a site's toolchain, and so be part of a path.
pub fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c))
}

pub fn name<'de, D: Deserializer<'de>>(text: D) -> Result<String, D::Error> {
    let name = String::deserialize(text)?;
    let problem = format!("{name:?} cannot be a name: use letters, digits and . _ + -");
    if is_plain_name(&name) { Ok(name) } else { Err(D::Error::custom(problem)) }
}

pub fn library_file<'de, D: Deserializer<'de>>(text: D) -> Result<Option<String>, D::Error> {
    let name = String::deserialize(text)?;
    let stem = library_stem(&name).map_err(D::Error::custom)?;
    Ok(Some(if stem == name { name + ".so" } else { name }))
}

pub fn inner_path<'de, D: Deserializer<'de>>(text: D) -> Result<String, D::Error> {
    let path = String::deserialize(text)?;
    let is_inner = Path::new(&path).components().all(|part| matches!(part, Component::Normal(_)));
    let problem =
        format!("{path:?} is looked for near the library, so it cannot start with / or hold . or ..");
    if is_inner { Ok(path) } else { Err(D::Error::custom(problem)) }
}

/// The name of a library up to `.so`, which people may well write out.
fn library_stem(name: &str) -> Result<String, String> {
    let stem = name.split_once(".so.").map_or(name.trim_end_matches(".so"), |(stem, _)| stem);
    if name.contains('/') {
        Err(format!(
            "name the library {name:?} without its folder, and lead to that with -L or LD_LIBRARY_PATH"
        ))
    } else if stem.is_empty() || stem.contains(char::is_control) {
        Err(format!("{name:?} is not the name of a library; write one like \"libfoo\""))
    } else {
        Ok(stem.to_owned())
    }
}

fn pattern(pattern: &str) -> Result<String, String> {
    let problem = match regex_syntax::parse(pattern) {
        Ok(parsed) if parsed.properties().minimum_len() == Some(0) => {
            return Err(format!("the pattern {pattern:?} needs no text to match, so it would fit any log"));
        }
        Ok(_) => return Ok(pattern.to_owned()),
        Err(regex_syntax::Error::Parse(error)) => error.kind().to_string(),
        Err(error) => error.to_string(),
    };
    Err(format!("{pattern:?} is not a regular expression: {problem}"))
}

fn phrase(phrase: &str) -> Result<String, String> {
    let fewest = CauseSpec::SHORTEST_PIECE;
    match phrase.split('*').any(|piece| piece.bytes().filter(|byte| *byte > b' ').count() >= fewest) {
        true => Ok(phrase.to_owned()),
        false => Err(format!(
            "the phrase {phrase:?} needs {fewest} characters besides blanks, with no * among them"
        )),
    }
}

fn mark(mark: &str) -> Result<String, String> {
    match mark.contains(char::is_alphanumeric) {
        true => Ok(mark.to_owned()),
        false => Err(format!("the mark {mark:?} has no letter or digit, so it would fit any log")),
    }
}

/// A variable's name, or its start. An empty one would put the whole environment on record.
fn variable(name: &str) -> Result<String, String> {
    let start = name.trim_end_matches('*');
    match !start.is_empty() && start.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        true => Ok(start.to_owned()),
        false => Err(format!("{name:?} is not the name of a variable, or the start of one such as \"FOO_\"")),
    }
}
