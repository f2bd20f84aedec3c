//! The C files and the script that are compiled in.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// Texts by the names of their files.
pub type Texts = BTreeMap<String, String>;

pub fn text(name: &str) -> Result<&'static str> {
    let found = FILES.iter().find(|(own, _)| *own == name);
    found.map(|(_, text)| *text).with_context(|| format!("there is no plain source {name}"))
}

/// The file `name`, and all that it includes.
pub fn with_includes(name: &str) -> Result<Texts> {
    let mut texts = Texts::new();
    add(&mut texts, name, text(name)?.to_owned())?;
    Ok(texts)
}

/// Adds `source` under `name`, and all that it includes.
pub fn add(texts: &mut Texts, name: &str, source: String) -> Result<()> {
    if texts.insert(name.to_owned(), source.clone()).is_some() {
        return Ok(());
    }
    let mut included = source.lines().filter_map(|line| line.strip_prefix("#include \"")?.strip_suffix('"'));
    included.try_for_each(|name| add(texts, name, text(name)?.to_owned()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_folders_have_a_file_of_one_name() {
        assert!(super::FILES.windows(2).all(|pair| pair[0].0 < pair[1].0));
    }
}
