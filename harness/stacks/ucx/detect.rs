//! Finds an installed UCX. Its library's name has no version, so its own tool is asked, or else its header.

use super::{Detector, Search};
use crate::process::{output, which};
use crate::stack::{PackageSpec, macro_value, read_text};
use crate::toolchain::{library_folders, library_in};

pub(super) const DETECTOR: Detector = Detector { package: "ucx", detect };

fn detect(search: &mut Search, package: &PackageSpec) -> Option<()> {
    by_tool(search, package).or_else(|| by_header(search, package))
}

/// Finds a build of only the libraries in a prefix.
fn by_header(search: &mut Search, package: &PackageSpec) -> Option<()> {
    let header = read_text(&search.prefix?.join("include/uct/api/version.h"));
    let version = macro_value(&header, "UCT_VERNO_STRING")?.trim_matches('"').parse().ok()?;
    search.add_libraries(package)?;
    search.add_version(&package.name, version);
    Some(())
}

fn by_tool(search: &mut Search, package: &PackageSpec) -> Option<()> {
    let tool = which("ucx_info", search.programs)?.canonicalize().ok()?;
    let printed = output(search.toolchain.command(&tool).arg("-v")).ok()?;
    let version = printed.lines().next()?.split([' ', '=']).find_map(|word| word.parse().ok())?;
    let name = package.library.as_deref()?;
    let library = library_folders(tool.ancestors().nth(2)?).find_map(|folder| library_in(&folder, name))?;
    search.toolchain.add_folder_of(&library);
    search.add_version(&package.name, version);
    Some(())
}
