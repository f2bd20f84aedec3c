//! The names under which programs ask for shared libraries, where they look for them, and their functions.

use std::fs::File;
use std::path::{Path, PathBuf};

use object::read::elf::{Dyn, FileHeader, Sym};
use object::{Endianness, ReadCache, elf};

/// The soname of `library`. Its file's name is only a guess, since a wheel has copies in place of links.
pub fn of(library: &Path) -> String {
    stated_by(library).unwrap_or_else(|| {
        let real = library.canonicalize().unwrap_or_else(|_| library.to_owned());
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        match name.split_once(".so.") {
            Some((stem, version)) => format!("{stem}.so.{}", version.split('.').next().unwrap_or_default()),
            None => name.into_owned(),
        }
    })
}

/// The soname that `library` has in its dynamic section. It goes into a file's name, so a path will not do.
pub fn stated_by(library: &Path) -> Option<String> {
    dynamic_strings(library, elf::DT_SONAME)?.pop().filter(|name| !name.contains('/'))
}

/// The libraries that `program` is linked against.
pub fn needed_by(program: &Path) -> Vec<String> {
    dynamic_strings(program, elf::DT_NEEDED).unwrap_or_default()
}

/// The folders that `program` names for its libraries.
pub fn run_paths_of(program: &Path) -> Vec<PathBuf> {
    let real = program.canonicalize().unwrap_or_default();
    let origin = real.parent().unwrap_or(&real).to_string_lossy();
    let lists = [elf::DT_RPATH, elf::DT_RUNPATH].into_iter().filter_map(|tag| dynamic_strings(program, tag));
    let expanded = |folder: &str| folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin).into();
    lists.flatten().flat_map(|list| Vec::from_iter(list.split(':').map(expanded))).collect()
}

/// Whether `file` has a function whose name `is_wanted`, in its symbol table of this kind.
pub fn has_function(file: &Path, table: elf::SectionType, is_wanted: impl Fn(&str) -> bool) -> bool {
    let search = || {
        let data = &ReadCache::new(File::open(file).ok()?);
        let header = elf::FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        let symbols = header.sections(endian, data).ok()?.symbols(endian, data, table).ok()?;
        let mut functions =
            symbols.iter().filter(|it| it.st_type() == elf::STT_FUNC && !it.is_undefined(endian));
        let name = |it| str::from_utf8(symbols.symbol_name(endian, it).ok()?).ok();
        Some(functions.any(|function| name(function).is_some_and(&is_wanted)))
    };
    search().unwrap_or(false)
}

/// Whether `file` has a section called `name`.
pub fn has_section(file: &Path, name: &str) -> bool {
    let search = || {
        let data = &ReadCache::new(File::open(file).ok()?);
        let header = elf::FileHeader64::<Endianness>::parse(data).ok()?;
        let endian = header.endian().ok()?;
        header.sections(endian, data).ok()?.section_by_name(endian, name.as_bytes()).map(drop)
    };
    search().is_some()
}

fn dynamic_strings(path: &Path, tag: elf::DynamicTag) -> Option<Vec<String>> {
    let data = &ReadCache::new(File::open(path).ok()?);
    let header = elf::FileHeader64::<Endianness>::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let sections = header.sections(endian, data).ok()?;
    let (entries, link) = sections.dynamic(endian, data).ok()??;
    let strings = sections.strings(endian, data, link).ok()?;
    let wanted = entries.iter().filter(|entry| entry.tag(endian) == tag);
    wanted
        .map(|entry| Some(String::from_utf8_lossy(entry.string(endian, strings).ok()?).into_owned()))
        .collect()
}

#[cfg(test)]
pub mod tests {
    use std::process::Command;

    use rstest::rstest;

    use super::*;

    /// Links an empty shared library with these flags.
    pub fn library(path: PathBuf, flags: &[&str]) -> PathBuf {
        let mut compiler = Command::new("cc");
        compiler.args(["-shared", "-Wl,--no-as-needed"]).args(flags).args(["-xc", "/dev/null", "-o"]);
        assert!(compiler.arg(&path).status().unwrap().success());
        path
    }

    #[rstest]
    #[case::a_copy_in_a_wheel("libmpi.so", &["-Wl,-soname,libmpi.so.12"], "libmpi.so.12")]
    #[case::renamed("libmpi.so.12", &["-Wl,-soname,libmpi_cray.so.12"], "libmpi_cray.so.12")]
    #[case::none("libmpi.so.40.30.1", &[], "libmpi.so.40")]
    #[case::a_path("libmpi.so", &["-Wl,-soname,../libmpi.so.12"], "libmpi.so")]
    fn the_file_says_its_soname(#[case] name: &str, #[case] flags: &[&str], #[case] soname: &str) {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(of(&library(folder.path().join(name), flags)), soname);
    }
}
