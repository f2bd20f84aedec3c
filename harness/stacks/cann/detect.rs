//! Makes the rest of an installed CANN a part of the toolchain.

use std::path::Path;

use super::{Detector, Search};
use crate::Toolchain;
use crate::stack::PackageSpec;

const PACKAGE: &str = "cann";
const HOME: &str = "ASCEND_HOME_PATH";

pub(super) const DETECTOR: Detector = Detector { package: PACKAGE, detect };

fn detect(search: &mut Search, package: &PackageSpec) -> Option<()> {
    let library = search.add(package)?;
    let folder = library.parent()?;
    // Before 8.5, each library is a link into a package of its own.
    search.toolchain.add_folder_of(&folder.join("libhccl.so"));
    // Ascend SHMEM and MemFabric open ACL through this variable, so it must name the same CANN.
    let named = search.home(HOME, true).and_then(|home| home.join("lib64").canonicalize().ok());
    if named != folder.canonicalize().ok() && folder.ends_with("lib64") {
        search.toolchain.env.insert(HOME.into(), folder.parent().and_then(Path::to_str)?.into());
    }
    Some(())
}

impl Toolchain {
    /// Whether it has CANN's libraries, of a known version or not.
    pub fn has_cann(&self) -> bool {
        PackageSpec::built_in().any(|package| package.name == PACKAGE && self.has_library_of(package))
    }
}
