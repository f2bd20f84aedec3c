//! Tells which release an installed Ascend SHMEM is.
//!
//! Its build script writes 1.0.0 into `version.info` for 1.5 and the development branch too, and 1.3.0 for all of
//! 1.3. What the library exports tells the series. The file's `branch` is the tag, if one was checked out.

use std::fs;
use std::path::Path;

use super::{Detector, Search};
use crate::Version;
use crate::stack::{Installed, PackageSpec, VersionSource};

pub(super) const DETECTOR: Detector = Detector { package: "aclshmem", detect };

/// The numbers that `version.info` has in several releases, and that therefore identify none.
const STALE_NUMBERS: [&str; 2] = ["1.0.0", "1.3.0"];

/// The latest first: a text that the library has from some release on, and what it is then known to be.
const MARKS: [(&str, &str); 4] = [
    // Our name for the development branch after 1.5.1.
    ("RDMA MTE staging UB size must be at least", "1.5.2"),
    ("aclshmemx_finalize\0", "1.5"),
    ("aclshmemx_set_rdma_config\0", "1.3"),
    ("aclshmemx_init_attr\0", "1.0"),
];

fn detect(search: &mut Search, package: &PackageSpec) -> Option<()> {
    let library = search.add_libraries(package)?;
    search.add_version(&package.name, release_of(&library)?);
    Some(())
}

/// The release of `library`, or only its series, such as `1.5`, where nothing tells more.
fn release_of(library: &Path) -> Option<Version> {
    let [number, branch] = ["SHMEM Version:", "branch:"].map(|after| {
        Installed::at(library)
            .version(&VersionSource::Text { file: "version.info".into(), after: after.into() })
    });
    let is_stale =
        |number: &Version| STALE_NUMBERS.iter().any(|it| it.parse().is_ok_and(|it: Version| it == *number));
    if number.as_ref().is_some_and(|number| !is_stale(number)) {
        return number;
    }
    let content = fs::read(library).unwrap_or_default();
    let mark = MARKS.iter().find(|(text, _)| memchr::memmem::find(&content, text.as_bytes()).is_some());
    let Some(least) = mark.and_then(|(_, release)| release.parse::<Version>().ok()) else {
        // 1.3.0 at least names the series.
        return branch.or_else(|| "1.3".parse().ok().filter(|series| number.as_ref() == Some(series)));
    };
    // A branch may have grown past the release that it is named after.
    let fits = |tag: &Version| *tag >= least || tag.is_in_series(&least);
    Some(branch.filter(fits).unwrap_or(least))
}
