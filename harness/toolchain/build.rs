//! Embeds the stacks' files, the pins and the Containerfiles, so that an installed `rankle` needs no checkout.
//! It also lists the stacks' `detect.rs`.
//!
//! The payload's copy of this crate is built without any of them, so that changing one does not change the payload.

#[path = "../stacks/scan.rs"]
mod scan;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

/// The pins that belong to no stack.
const GENERIC_PINS: &str = "../../containers/toolchains";
const IMAGES: &str = "../../containers/images";

fn main() -> io::Result<()> {
    let folders = scan::folders("../stacks")?;
    let files = folders.iter().map(|folder| folder.path.join("stack.toml")).filter(|file| file.exists());
    let stacks: Vec<String> = files.map(fs::read_to_string).collect::<io::Result<_>>()?;
    scan::write("stacks.rs", &format!("{stacks:?}"))?;

    let modules = scan::declare_modules(&folders, "detect");
    let detectors = scan::list_items(&folders, "detect", "DETECTOR");
    scan::write("detect.rs", &format!("{modules}const DETECTORS: &[Detector] = &{detectors};"))?;

    scan::write("containerfiles.rs", &texts([PathBuf::from(IMAGES)], ".Containerfile")?)?;
    let pin_folders = folders.iter().map(|folder| folder.path.join("pins"));
    scan::write("pins.rs", &texts(pin_folders.chain([PathBuf::from(GENERIC_PINS)]), ".toml")?)
}

/// A slice expression with the stem and the text of each file in `folders` whose name ends in `suffix`.
fn texts(folders: impl IntoIterator<Item = PathBuf>, suffix: &str) -> io::Result<String> {
    let mut texts = BTreeMap::new();
    for folder in folders.into_iter().filter(|folder| folder.is_dir()) {
        println!("cargo::rerun-if-changed={}", folder.display());
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(suffix))
                && texts.insert(name.to_owned(), fs::read_to_string(&path)?).is_some()
            {
                return Err(io::Error::other(format!("two folders have a file called {name}{suffix}")));
            }
        }
    }
    Ok(format!("&{:?}", Vec::from_iter(texts)))
}
