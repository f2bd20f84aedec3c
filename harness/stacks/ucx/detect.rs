//! Finds an installed UCX. Only its own tool knows its full version.

use super::{Detector, Search};
use crate::process::{output, which};
use crate::stack::PackageSpec;
use crate::toolchain::{library_folders, library_in};

pub(super) const DETECTOR: Detector = Detector { package: "ucx", detect };

fn detect(search: &mut Search, package: &PackageSpec) -> Option<()> {
    let tool = which("ucx_info", search.programs)?.canonicalize().ok()?;
    let printed = output(search.toolchain.command(&tool).arg("-v")).ok()?;
    let version = printed.lines().next()?.split([' ', '=']).find_map(|word| word.parse().ok())?;
    let name = package.library.as_deref()?;
    let library = library_folders(tool.ancestors().nth(2)?).find_map(|folder| library_in(&folder, name))?;
    search.toolchain.add_folder_of(&library);
    search.add_version(&package.name, version);
    Some(())
}
