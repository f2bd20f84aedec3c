//! The toolchain that a kit carries beside the program, for a machine with no network. `ci/package --kit` writes it.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use serde::Deserialize;

use crate::packaged::Archive;
use crate::{Cache, Config, Error, Result};

/// Holds the list, and the archives under the names that they have in a cache's `downloads`.
const FOLDER: &str = "rankle-kit";
const LIST: &str = "kit.json";
const SCHEMA: u32 = 1;

#[derive(Deserialize)]
struct List {
    schema: u32,
    toolchain: String,
    /// Those of the toolchain's pin that ranks need.
    archives: Vec<Archive>,
}

/// Where the running program's kit is, if it has one.
pub(crate) fn folder() -> Option<PathBuf> {
    Some(std::env::current_exe().ok()?.with_file_name(FOLDER)).filter(|folder| folder.is_dir())
}

/// Makes the toolchain of the kit in `folder` the default one, and installable with no download.
pub(crate) fn apply(folder: &Path, config: &mut Config) -> Result<()> {
    let path = folder.join(LIST);
    let list = read(&path).map_err(Error::io("read the kit's list", &path))?;
    // A kit is run by whoever is at the machine, who may have no home there.
    if config.cache == Config::default().cache && !can_write(config.cache.root()) && can_write(folder) {
        config.cache = Cache::new(folder.join("cache"));
    }
    config.cache.pin(&list.toolchain, list.archives);
    config.cache.carry(folder);
    if config.toolchains.is_empty() {
        config.toolchains.push(list.toolchain);
    }
    Ok(())
}

fn read(path: &Path) -> io::Result<List> {
    let invalid = |reason: String| io::Error::new(ErrorKind::InvalidData, reason + "; unpack the kit again");
    let text = fs::read_to_string(path)?;
    match serde_json::from_str::<List>(text.trim_start_matches('\u{feff}')) {
        Ok(list) if list.schema == SCHEMA => Ok(list),
        Ok(list) => Err(invalid(format!("it has format {}, and this release reads {SCHEMA}", list.schema))),
        Err(error) => Err(invalid(error.to_string())),
    }
}

/// Whether `folder` can be written to, or be made.
fn can_write(folder: &Path) -> bool {
    let nearest = folder.ancestors().find(|path| path.exists());
    nearest.is_some_and(|path| path.is_dir() && access(path, Access::WRITE_OK | Access::EXEC_OK).is_ok())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const ARCHIVE: &str = r#"{"name": "mpich", "version": "5.0.2", "build": "0", "source": "conda-forge",
        "file": "linux-64/mpich.conda", "bytes": 1, "sha256": "00"}"#;

    fn with_list(text: &str, mut config: Config) -> Result<Config> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(LIST), text).unwrap();
        apply(folder.path(), &mut config).map(|()| config)
    }

    #[rstest]
    #[case("", &[], "mpich-5.0.2")]
    #[case("\u{feff}", &[], "mpich-5.0.2")]
    #[case("", &["system"], "system")]
    fn its_toolchain_is_only_the_default(#[case] start: &str, #[case] named: &[&str], #[case] used: &str) {
        let list =
            format!("{start}{{\"schema\": 1,\r\n\"toolchain\": \"mpich-5.0.2\", \"archives\": [{ARCHIVE}]}}");
        let toolchains = named.iter().map(|name| name.to_string()).collect();
        let config = with_list(&list, Config { toolchains, ..Config::default() }).unwrap();
        assert_eq!(config.toolchains, [used]);
        assert_eq!(config.cache.pinned("mpich-5.0.2").unwrap()[0].file, "linux-64/mpich.conda");
    }

    #[rstest]
    #[case(r#"{"schema": 2, "toolchain": "mpich-5.0.2", "archives": []}"#, "it has format 2")]
    #[case(r#"{"schema": 1, "toolch"#, "EOF")]
    fn a_list_that_cannot_be_used_is_an_error(#[case] list: &str, #[case] cause: &str) {
        let error = with_list(list, Config::default()).unwrap_err().to_string();
        assert!(error.contains(cause) && error.ends_with("unpack the kit again"), "{error}");
    }
}
