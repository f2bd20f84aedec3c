//! What the fuzz targets share.

use std::path::PathBuf;
use std::{env, fs, io};

/// Puts the inputs to start from into the folder that `RANKLE_FUZZ_CORPUS` names.
pub fn sow(seeds: impl IntoIterator<Item = impl AsRef<[u8]>>) {
    let Some(corpus) = env::var_os("RANKLE_FUZZ_CORPUS").map(PathBuf::from) else { return };
    for (number, seed) in seeds.into_iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
    }
}

fn written(write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// Nothing in the input may reach a terminal as a control character.
pub fn check_text(write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) {
    let text = written(write);
    assert!(!text.contains(|it: char| it.is_control() && it != '\n'), "{text:?}");
}

/// Each line must be a JSON object.
pub fn check_json(write: impl FnOnce(&mut dyn io::Write) -> io::Result<()>) {
    for line in written(write).lines() {
        assert!(serde_json::from_str::<serde_json::Value>(line).unwrap().is_object());
    }
}
