//! The files that a source file may draw in. Those that are not there are the machine's.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::workload::Program;

/// C's and Fortran's, in quotes.
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?mi-u)^[ \t]*(?:#[ \t]*)?include[ \t]*["'](?u:([^"'\n]+))["']"#)
        .expect("the pattern is valid")
});
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?m-u)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([\w\s,]*|[\w., \t]+)";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Their paths, from the folder of `file`. Python looks for modules in `script_folder`.
pub fn named_by(file: &Path, script_folder: &Path) -> Vec<PathBuf> {
    let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let text = || String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).into_owned();
    let folder = file.parent().unwrap_or(file);
    match &*extension {
        "py" => modules(&text(), folder, script_folder),
        "c" | "cc" | "cpp" | "cxx" | "h" | "hh" | "hpp" | "hxx" | "cuh" | "inl" | "def" | "f" | "f90"
        | "f95" | "f03" | "f08" | "inc" => headers(&text(), folder),
        _ => Vec::new(),
    }
}

/// The files that `python -m NAME` may run.
pub fn run_as_module(program: &Program, working_folder: &Path) -> Vec<PathBuf> {
    let names = program.args.windows(2).filter(|pair| pair[0] == "-m" && super::is_python(&program.path));
    names
        .flat_map(|pair| modules(&format!("import {}.__main__", pair[1]), working_folder, working_folder))
        .collect()
}

fn headers(text: &str, folder: &Path) -> Vec<PathBuf> {
    let names = INCLUDE.captures_iter(text).map(|found| found[1].to_owned());
    names.map(|name| folder.join(name)).collect()
}

fn modules(text: &str, folder: &Path, script_folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for found in IMPORT.captures_iter(text) {
        let package = found.get(1).map_or("", |it| it.as_str());
        let dots = package.len() - package.trim_start_matches('.').len();
        let base = dots.checked_sub(1).and_then(|up| folder.ancestors().nth(up)).unwrap_or(script_folder);
        for name in found[2].trim_start_matches('(').split(',').filter_map(|it| it.split_whitespace().next())
        {
            let mut path = base.to_owned();
            for part in package.split('.').chain(name.split('.')).filter(|part| !part.is_empty()) {
                path.push(part);
                files.extend([path.with_extension("py"), path.join("__init__.py")]);
            }
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("import os, helper as h", "/app/helper.py")]
    #[case("  from pkg.sub import N", "/app/pkg/sub.py")]
    #[case("from pkg.sub import N", "/app/pkg/__init__.py")]
    #[case("from pkg import (\n  a,\n  b)", "/app/pkg/b.py")]
    #[case("from . import sibling", "/app/lib/sibling.py")]
    #[case("from ..top import x", "/app/top.py")]
    fn an_import_names_its_file(#[case] text: &str, #[case] file: &str) {
        assert!(modules(text, "/app/lib".as_ref(), "/app".as_ref()).contains(&file.into()));
    }

    #[test]
    fn only_includes_in_quotes_count() {
        let text = "#include <mpi.h>\n# include \"a.h\"\n      INCLUDE 'b.inc'\n#include \"/usr/c.h\"";
        assert_eq!(headers(text, "/app".as_ref()), ["/app/a.h", "/app/b.inc", "/usr/c.h"].map(PathBuf::from));
    }
}
