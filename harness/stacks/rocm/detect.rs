//! Finds ROCm, and its HIP, ROCr and RCCL.

use std::path::{Path, PathBuf};

use super::{Detector, Search};
use crate::stack::{Installed, PackageSpec, VersionSource, read_text};
use crate::{Origin, Version};

const HOME: &str = "ROCM_PATH";
const HIP: &str = "libamdhip64.so";
const ROCR: &str = "libhsa-runtime64.so";

/// ROCr's library has versions of its own. These are their second numbers, each with the first ROCm that has it.
const ROCR_SERIES: [(u64, [u64; 2]); 5] =
    [(12, [6, 0]), (13, [6, 1]), (14, [6, 2]), (15, [6, 4]), (18, [7, 0])];

pub(super) const DETECTOR: Detector = Detector { package: "rocm", detect };

/// Adds `rocm` where AMD's packages are installed, and its parts wherever they are, as from a distribution.
fn detect(search: &mut Search, package: &PackageSpec) -> Option<()> {
    if let Some((version, home)) = home(search).and_then(|home| Some((release_in(&home)?, home))) {
        search.add_version(&package.name, version);
        search.toolchain.add_library_folder(home.join("lib"));
    }
    let version_of =
        |name| Installed::at(&search.toolchain.find_library(name)?).version(&VersionSource::FileName {});
    let hip = version_of(HIP);
    let rocr = version_of(ROCR).and_then(|library| rocr_release(&library, hip.as_ref()));
    for (name, version) in [("hip", hip), ("rocr", rocr)] {
        version.into_iter().for_each(|version| search.add_version(name, version));
    }
    // RCCL was looked for before ROCm's folder was known.
    if search.toolchain.package("rccl").is_none() {
        search.add(PackageSpec::named("rccl").ok()?);
    }
    Some(())
}

/// The folder in which the toolchain's ROCm would be.
fn home(search: &Search) -> Option<PathBuf> {
    let toolchain = &*search.toolchain;
    if let Some(named) = toolchain.env.get(HOME) {
        return Some(named.into());
    }
    // The machine's own ROCm may serve a site's MPI. It replaces no runtime, and makes up for no missing stack.
    let has_runtime = || [HIP, ROCR].iter().any(|name| toolchain.find_library(name).is_some());
    if toolchain.origin == Origin::Site
        && (toolchain.packages.is_empty() || search.prefix.is_some() && has_runtime())
    {
        return search.prefix.map(Path::to_owned);
    }
    Some(toolchain.variable(HOME).map_or("/opt/rocm".into(), PathBuf::from))
}

fn release_in(home: &Path) -> Option<Version> {
    // The line goes on with a build number, as in 6.4.3-128.
    read_text(&home.join(".info/version")).trim().split('-').next()?.parse().ok()
}

/// The release of ROCm that the ROCr with this version in its `library`'s name belongs to.
fn rocr_release(library: &Version, hip: Option<&Version>) -> Option<Version> {
    let (series, code) = (*library.numbers().get(1)?, library.numbers().get(2).copied().unwrap_or(0));
    // AMD's builds end in the release, as 1.14.60303 does in 6.3.3.
    if code >= 10_000 {
        return format!("{}.{}.{}", code / 10_000, code / 100 % 100, code % 100).parse().ok();
    }
    // A series spans several releases. If HIP's is among them, the two came together.
    let series_in = |release: &[u64]| ROCR_SERIES.iter().rfind(|(_, first)| first[..] <= *release);
    let of_hip = hip.and_then(|hip| hip.numbers().get(..2));
    let of_hip = of_hip.filter(|release| series_in(release).is_some_and(|(number, _)| *number == series));
    let release =
        of_hip.or_else(|| Some(&ROCR_SERIES.iter().find(|(number, _)| *number == series)?.1[..]))?;
    format!("{}.{}", release[0], release[1]).parse().ok()
}
