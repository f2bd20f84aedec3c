//! Embeds the stacks' files and the pins, so that an installed `rankle` needs no checkout, and lists their `detect.rs`.
//!
//! The payload's copy of this crate is built without any `stack.toml` or pin, so that adding one does not change the payload.

#[path = "../stacks/scan.rs"]
mod scan;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

/// The pins that belong to no stack.
const GENERIC_PINS: &str = "../../containers/toolchains";

fn main() -> io::Result<()> {
    let folders = scan::folders("../stacks")?;
    let files = folders.iter().map(|folder| folder.path.join("stack.toml")).filter(|file| file.exists());
    let stacks: Vec<String> = files.map(fs::read_to_string).collect::<io::Result<_>>()?;
    scan::write("stacks.rs", &format!("{stacks:?}"))?;

    let modules = scan::declare_modules(&folders, "detect");
    let detectors = scan::list_items(&folders, "detect", "DETECTOR");
    scan::write("detect.rs", &format!("{modules}const DETECTORS: &[Detector] = &{detectors};"))?;

    let mut pins = BTreeMap::new();
    let pin_folders = folders.iter().map(|folder| folder.path.join("pins"));
    for folder in pin_folders.chain([PathBuf::from(GENERIC_PINS)]).filter(|folder| folder.is_dir()) {
        println!("cargo::rerun-if-changed={}", folder.display());
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".toml"))
                && pins.insert(name.to_owned(), fs::read_to_string(&path)?).is_some()
            {
                return Err(io::Error::other(format!("two folders have a pin called {name}")));
            }
        }
    }
    scan::write("pins.rs", &format!("&{:?}", Vec::from_iter(pins)))
}
