//! Packages from conda-forge.

mod index;
mod solve;
mod unpack;
mod wrapper;

use std::path::PathBuf;

use rankle_toolchain::Config;
use rattler_conda_types::{Channel, ChannelConfig};

use crate::mirror::Mirror;

pub(crate) use index::Index;
pub(crate) use solve::solve;
pub(crate) use unpack::unpack;
pub(crate) use wrapper::replace_wrappers;

/// The channel that the settings name, or else the public one.
pub(crate) fn channel(config: &Config) -> Mirror {
    let public = || {
        let defaults = ChannelConfig::default_with_root_dir(PathBuf::new());
        Channel::from_name("conda-forge", &defaults).base_url.to_string()
    };
    Mirror::new(&config.mirrors.conda.clone().unwrap_or_else(public), None)
}
