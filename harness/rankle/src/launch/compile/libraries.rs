//! The headers and libraries of a toolchain that its MPI's wrapper does not name.

use std::ffi::OsString;
use std::path::Path;

use rankle_toolchain::Origin;

use super::Build;

/// Returns the compiler arguments that find the toolchain's headers, and link the libraries whose headers the program
/// includes, or which it calls on its device.
pub fn of_toolchain(build: &Build) -> Vec<OsString> {
    let (case, toolchain) = (build.job.case, build.job.toolchain);
    let included = build.sources.headers_of(case).flat_map(|headers| &headers.link);
    let called = case.device_defaults().filter(|(stack, _)| case.uses(stack, build.sources));
    let names = included.chain(called.flat_map(|(_, defaults)| &defaults.library));
    // A virtual library has come earlier among the arguments, so the toolchain's own is then dropped as not needed.
    let libraries = Vec::from_iter(names.filter_map(|name| toolchain.find_library(name)));
    // The system's `library_path` is whatever the user's shell has, and no list of prefixes.
    let own = toolchain.library_path.iter().filter(|_| toolchain.origin != Origin::System).map(|it| &**it);
    let mut words = Vec::new();
    for folder in libraries.iter().take(1).filter_map(|it| it.parent()).chain(own) {
        words.extend(["-I".into(), folder.with_file_name("include").into(), "-L".into(), folder.into()]);
    }
    // The libraries may need a later libstdc++ than the compiler's, and find their own when they are loaded.
    words.extend((!libraries.is_empty()).then(|| "-Wl,--allow-shlib-undefined".into()));
    words.extend(libraries.into_iter().map(OsString::from));
    words
}

/// Returns the arguments that add `folder` to the program's run path. `-Wl,` would split it at a comma.
pub fn run_path(folder: &Path) -> [OsString; 4] {
    ["-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), folder.into()]
}
