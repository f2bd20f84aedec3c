//! Installs the pin `containers/tools/NAME.toml` in the cache, or `build-tools`, and prints its prefix:
//! `cargo run --example tools -- NAME`

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use rankle_toolchain::Config;
use rankle_toolchain::packaged::{BUILD_TOOLS, Pin, platform};

fn main() -> Result<(), Box<dyn Error>> {
    let (name, config) = (env::args().nth(1).ok_or("usage: tools NAME")?, Config::load()?);
    let prefix = if name == BUILD_TOOLS {
        rankle_provision::install_build_tools(&config)?.libclang_dir.with_file_name("")
    } else {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../containers/tools/{name}.toml"));
        let text = fs::read_to_string(&path).map_err(|error| format!("cannot read {path:?}: {error}"))?;
        let archives = toml::from_str::<Pin>(&text)?.platforms.remove(platform());
        let archives = archives.ok_or_else(|| format!("{name} is not pinned on {}", platform()))?;
        rankle_provision::install_tools(&name, archives, &config)?
    };
    println!("{}", prefix.display());
    Ok(())
}
