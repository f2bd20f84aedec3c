//! Embeds the stacks' files and the pins, so that an installed `rankle` needs no checkout.

#[path = "../stacks/scan.rs"]
mod scan;

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut stacks = Vec::new();
    for folder in scan::folders("../stacks")? {
        stacks.push(fs::read_to_string(folder.path.join("stack.toml"))?);
    }
    scan::write("stacks.rs", &format!("{stacks:?}"))?;

    let pins = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("../../containers/toolchains");
    println!("cargo::rerun-if-changed=../../containers/toolchains");
    let mut rows = Vec::new();
    for entry in fs::read_dir(pins)? {
        let path = entry?.path();
        if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".toml")) {
            rows.push(format!("({name:?}, {:?})", fs::read_to_string(&path)?));
        }
    }
    rows.sort();
    scan::write("pins.rs", &format!("&[{}]", rows.join(",")))
}
