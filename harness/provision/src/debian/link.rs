//! Links a package's static archive into a shared library, by the recipe in its `stack.toml`.
//!
//! Debian's own shared library has the vendor's runtime inside, and the archive has none. The runtime is here only a
//! stub with the right names, so that neither the real nor the virtual one is needed yet.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Command, Stdio};

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol, ReadCache, SymbolScope};
use rankle_toolchain::packaged::Archive;
use rankle_toolchain::stack::{Link, PackageSpec};
use rankle_toolchain::{Source, Version};

use crate::{Error, Result};

const COMPILER: &str = "cc";

pub(super) fn recipe(archive: &Archive) -> Option<&'static Link> {
    PackageSpec::named(&archive.name).ok()?.link.as_ref().filter(|_| archive.source == Source::Debian)
}

/// Fails if one of `archives` has to be linked, and the machine has no C compiler.
pub(crate) fn check_can_link(archives: &[Archive]) -> Result<()> {
    if archives.iter().any(|archive| recipe(archive).is_some())
        && run(Command::new(COMPILER).arg("--version")).is_err()
    {
        let reason = format!("installing it needs a C compiler, and {COMPILER} was not found");
        return Err(Error::Unobtainable { reason });
    }
    Ok(())
}

/// Links those of `archives` that have a recipe. They are unpacked in `prefix`.
pub(crate) fn link(archives: &[Archive], prefix: &Path) -> Result<()> {
    for (archive, recipe) in archives.iter().filter_map(|archive| Some((archive, recipe(archive)?))) {
        link_one(recipe, &archive.version, prefix).map_err(|error| Error::Unpack {
            file: archive.file.clone(),
            reason: format!("cannot link {}: {error}", recipe.archive),
        })?;
    }
    Ok(())
}

fn link_one(recipe: &Link, version: &Version, prefix: &Path) -> io::Result<()> {
    let Link { soname, runtime, .. } = recipe;
    let (libraries, work) = (prefix.join("lib"), prefix.join("linking"));
    let archive = libraries.join(&recipe.archive);
    let symbols = Symbols::of(&archive, recipe)?;
    fs::create_dir(&work)?;
    let compiler = || {
        let mut command = Command::new(COMPILER);
        command.current_dir(&work).args(["-shared", "-fPIC", "-std=c11", "-O1"]);
        command
    };

    let stub = String::from_iter(symbols.imported.iter().map(|name| format!("void {name}(void) {{}}\n")));
    fs::write(work.join("stub.c"), stub)?;
    fs::write(work.join("stub.map"), format!("{runtime} {{ global: *; }};"))?;
    run(compiler().args([
        "stub.c",
        "-o",
        runtime,
        &format!("-Wl,-soname,{runtime},--version-script=stub.map"),
    ]))?;

    let stem = soname.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let file = format!("{stem}.{version}");
    fs::write(work.join("isoc23.c"), include_str!("isoc23.c"))?;
    run(compiler()
        .args(["-fvisibility=hidden", "isoc23.c", "-o", &format!("../lib/{file}")])
        .arg(format!("-Wl,-soname,{soname},-z,defs,-z,noexecstack,-rpath,$ORIGIN"))
        // The whole archive would bring weak fallbacks for some of the runtime's functions, which would then win.
        // So only the public functions are asked for, and the runtime comes first.
        .args(symbols.public.iter().map(|name| format!("-Wl,-u,{name}")))
        .args(["-Wl,--no-as-needed", runtime])
        .arg(&archive)
        .arg("-L../lib")
        .args(recipe.libraries.iter().map(|library| format!("-l:{library}")))
        .args(["-Wl,--as-needed,--allow-shlib-undefined", "-pthread", "-ldl", "-lrt", "-lm"]))?;

    for name in [soname, stem] {
        // The package's own link leads to a library of another package.
        match fs::remove_file(libraries.join(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => symlink(&file, libraries.join(name))?,
        }
    }
    fs::remove_file(archive)?;
    fs::remove_dir_all(work)
}

/// The names in a static archive that linking it depends on.
#[derive(Default)]
struct Symbols {
    public: BTreeSet<String>,
    /// The runtime's functions that the archive calls, or has only a weak fallback for.
    imported: BTreeSet<String>,
}

impl Symbols {
    fn of(archive: &Path, recipe: &Link) -> io::Result<Self> {
        let (reader, mut symbols, mut defined) =
            (ReadCache::new(File::open(archive)?), Self::default(), BTreeSet::new());
        for member in ArchiveFile::parse(&reader).map_err(io::Error::other)?.members() {
            let (start, length) = member.map_err(io::Error::other)?.file_range();
            let object = object::File::parse(reader.range(start, length)).map_err(io::Error::other)?;
            for symbol in object.symbols().filter(ObjectSymbol::is_global) {
                // The names go into C and into the linker's options.
                let is_plain = |name: &&str| name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
                let Some(name) = symbol.name().ok().filter(is_plain) else { continue };
                let starts_as = |starts: &[String]| starts.iter().any(|start| name.starts_with(start));
                if starts_as(&recipe.functions) && symbol.scope() == SymbolScope::Dynamic {
                    symbols.public.insert(name.to_owned());
                } else if starts_as(&recipe.runtime_functions) {
                    let is_own = !symbol.is_undefined() && !symbol.is_weak();
                    if is_own { &mut defined } else { &mut symbols.imported }.insert(name.to_owned());
                }
            }
        }
        symbols.imported.retain(|name| !defined.contains(name));
        Ok(symbols)
    }
}

fn run(command: &mut Command) -> io::Result<()> {
    let output = command.stdin(Stdio::null()).output()?;
    match output.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr))),
    }
}
