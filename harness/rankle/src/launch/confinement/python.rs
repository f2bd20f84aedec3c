//! The user's Python, for a bundle that has a script.
//!
//! A bundle brings no interpreter, and packages such as mpi4py are rarely the system's. So the one on the user's
//! `PATH` counts as a part of the toolchain.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rankle_toolchain::trust::enclosing_bundle;

use crate::launch::program::search;
use crate::sources::is_python;
use crate::workload::Workload;
use crate::{Case, Toolchain};

/// What is on `PATH` may be a wrapper, as pyenv's is, so the interpreter itself is asked where it lives.
const QUESTION: &str = "import json, site, sys; \
    print(json.dumps([sys.executable, sys.prefix, sys.base_prefix, site.getusersitepackages()]))";

/// Adds the Python that the user's `toolchain` would run to the `isolated` one.
pub fn add(isolated: &mut Toolchain, toolchain: &Toolchain, case: &Case) {
    let Some([executable, prefix, base, user_packages]) = wanted(case).and_then(|name| ask(&name, toolchain))
    else {
        return;
    };
    if let Some(folder) =
        executable.parent().filter(|folder| !["/usr/bin", "/bin"].map(Path::new).contains(folder))
    {
        isolated.bin_path.push(folder.to_owned());
    }
    // A virtual environment does without the user's packages.
    if prefix == base && user_packages.is_dir() {
        isolated.env.insert("PYTHONPATH".into(), user_packages.to_string_lossy().into_owned());
        isolated.interpreter_files.push(user_packages);
    }
    let parts = |prefix: PathBuf| ["bin", "lib", "lib64", "pyvenv.cfg"].map(|part| prefix.join(part));
    isolated.interpreter_files.extend([prefix, base].into_iter().flat_map(parts));
}

/// The name of the interpreter that `case` needs.
fn wanted(case: &Case) -> Option<PathBuf> {
    let Workload::Program(program) = &case.workload else { return None };
    if is_python(&program.path) {
        return program.path.file_name().map(PathBuf::from);
    }
    let starts_python = |path: &Path| {
        let mut start = [0; 128];
        let length = std::fs::File::open(path).and_then(|mut file| file.read(&mut start)).unwrap_or(0);
        start.starts_with(b"#!") && String::from_utf8_lossy(&start[..length]).contains("python")
    };
    let files = walkdir::WalkDir::new(case.confined_to()?.sources()).into_iter().flatten();
    let mut files = files.filter(|entry| entry.file_type().is_file());
    let has_script =
        files.any(|it| it.path().extension().is_some_and(|it| it == "py") || starts_python(it.path()));
    has_script.then(|| "python3".into())
}

fn ask(name: &Path, toolchain: &Toolchain) -> Option<[PathBuf; 4]> {
    let found = search(name, toolchain).or_else(|| search("python3".as_ref(), toolchain));
    // This runs unconfined, so neither the program nor the settings that it finds may be a bundle's.
    let mut python = Command::new(found.filter(|program| enclosing_bundle(program).is_none())?);
    if enclosing_bundle(".".as_ref()).is_some() {
        python.current_dir("/");
    }
    let answer = python.args(["-I", "-c", QUESTION]).stdin(Stdio::null()).output().ok()?;
    serde_json::from_slice(&answer.stdout).ok()
}
