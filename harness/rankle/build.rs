//! Embeds the sources of the payload, which neither `cargo install` nor a git dependency would deliver.

#[path = "../stacks/scan.rs"]
mod scan;

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

const PAYLOAD: [&str; 10] = [
    "containers/images",
    "containers/toolchains",
    "harness/devices",
    "harness/inject",
    "harness/libc-hooks",
    "harness/protocol",
    "harness/shim",
    "harness/stacks",
    "harness/toolchain",
    "harness/workloads",
];

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    gather_stacks()?;
    embed_payload()
}

fn gather_stacks() -> Result {
    let folders = scan::folders("../stacks")?;
    let (modules, hooks) =
        (scan::declare_modules(&folders, "hooks"), scan::list_items(&folders, "hooks", "Hooks"));
    let hooks = hooks.replace('[', "[&").replace(", ", ", &");
    scan::write("hooks.rs", &format!("{modules}const ALL: &[&dyn StackHooks] = &{hooks};\n"))?;

    let with_conditions = folders.iter().filter(|folder| folder.module("when").is_some());
    let exports: String =
        with_conditions.map(|it| format!("pub use self::{}::*;\n", it.identifier())).collect();
    Ok(scan::write("when.rs", &(scan::declare_modules(&folders, "when") + &exports))?)
}

fn embed_payload() -> Result {
    let root = Path::new(&std::env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let mut files = BTreeMap::new();
    for path in PAYLOAD.into_iter().chain(["Cargo.toml", "Cargo.lock"]) {
        println!("cargo::rerun-if-changed={}", root.join(path).display());
        collect(&root, path, &mut files)?;
    }
    keep_only_payload(&mut files)?;

    let (mut code, mut hash) = (String::from("const FILES: &[(&str, &str)] = &[\n"), Sha256::new());
    for (path, text) in &files {
        writeln!(code, "({path:?}, {text:?}),")?;
        // The lock file changes with every dependency of the harness, which the payload does not have.
        if path != "Cargo.lock" {
            hash.update(format!("{path}\0{text}\0"));
        }
    }
    writeln!(code, "];\npub const VERSION: &str = {:?};", &format!("{:x}", hash.finalize())[..16])?;
    Ok(fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("sources.rs"), code)?)
}

fn collect(root: &Path, path: &str, files: &mut BTreeMap<String, String>) -> Result {
    if root.join(path).is_file() {
        files.insert(path.to_owned(), fs::read_to_string(root.join(path))?);
        return Ok(());
    }
    for entry in fs::read_dir(root.join(path))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if !name.starts_with('.') && !["reader", "tests", "target"].contains(&name.as_str()) {
            collect(root, &format!("{path}/{name}"), files)?;
        }
    }
    Ok(())
}

/// Makes a workspace of the payload's crates alone, without their tests.
fn keep_only_payload(files: &mut BTreeMap<String, String>) -> Result {
    let has_code = |folder: &&str| files.keys().any(|path| path.starts_with(&format!("{folder}/src/")));
    let folders = files.keys().filter_map(|path| path.strip_suffix("/Cargo.toml"));
    let members: Vec<String> = folders.filter(has_code).map(String::from).collect();
    for (_, text) in files.iter_mut().filter(|(path, _)| path.ends_with("Cargo.toml")) {
        let mut manifest: toml::Table = text.parse()?;
        manifest.retain(|key, _| !["dev-dependencies", "test"].contains(&key));
        if let Some(workspace) = manifest.get_mut("workspace").and_then(toml::Value::as_table_mut) {
            workspace.remove("default-members");
            workspace.insert("members".into(), members.clone().into());
            manifest["profile"].as_table_mut().ok_or("no profiles")?.retain(|name, _| name == "payload");
        }
        *text = manifest.to_string();
    }
    Ok(())
}
