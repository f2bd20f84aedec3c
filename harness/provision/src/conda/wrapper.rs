//! Replaces the MPIs' compiler wrappers, which break under a prefix with spaces or other special characters.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rankle_toolchain::stack::Stack;

/// Writes wrappers that quote `prefix`. Does nothing if the prefix needs no quoting.
pub(crate) fn replace_wrappers(prefix: &Path) -> io::Result<()> {
    let root = prefix.to_string_lossy();
    if root.chars().all(|c| c.is_alphanumeric() || "/._+-@".contains(c)) {
        return Ok(());
    }
    let (include, search, folder) =
        (format!("-I{root}/include"), format!("-L{root}/lib"), format!("{root}/lib"));
    // `-Wl,` would split the folder at a comma.
    let flags = [
        &include,
        &search,
        "-pthread",
        "-Wl,--allow-shlib-undefined",
        "-Xlinker",
        "-rpath",
        "-Xlinker",
        &folder,
    ];
    for (wrapper, libraries) in Stack::built_in().iter().flat_map(|stack| &stack.compiler_wrappers) {
        let path = prefix.join("bin").join(wrapper);
        if !path.exists() {
            continue;
        }
        let flags = shlex::try_join(flags.into_iter().chain(libraries.iter().map(String::as_str)))
            .map_err(io::Error::other)?;
        let shown = shlex::try_quote(&flags).map_err(io::Error::other)?;
        // Open MPI's wrappers are links to one program, so remove the link instead of writing through it.
        fs::remove_file(&path)?;
        write!(
            File::options().write(true).create_new(true).mode(0o755).open(&path)?,
            "#!/bin/sh\n\
             # Written by rankle, since the package's own wrapper does not quote its prefix.\n\
             case $1 in -show | -showme | --showme) printf 'cc %s\\n' {shown}; exit ;; esac\n\
             exec cc \"$@\" {flags}\n"
        )?;
    }
    Ok(())
}
