//! The pins of the stacks, and those of the tools in `containers/toolchains`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use rankle_provision::{Error, install, install_build_tools};
use rankle_toolchain::packaged::{AUXILIARY, PackageList, Pin};
use rankle_toolchain::{Cache, Config, MpiAbi, Source, Toolchain, pinned_names};

const PROGRAM: &str = r#"
#include <mpi.h>
#include <stdio.h>
int main(void) {
    int one = 1, sum = 0;
    MPI_Init(NULL, NULL);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d", sum);
    return MPI_Finalize();
}
"#;

#[test]
fn every_pin_holds_what_its_name_says() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let stacks = fs::read_dir(root.join("harness/stacks")).unwrap();
    let folders =
        stacks.map(|it| it.unwrap().path().join("pins")).chain([root.join("containers/toolchains")]);
    let mut count = 0;
    for path in folders.flat_map(fs::read_dir).flatten().map(|entry| entry.unwrap().path()) {
        let Some(name) = path.file_name().unwrap().to_str().unwrap().strip_suffix(".toml") else { continue };
        let pin: Pin = toml::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
        let named = if AUXILIARY.contains(&name) { vec![] } else { name.parse::<PackageList>().unwrap().0 };
        let builds = [&pin].into_iter().chain(pin.on_virtual_device.as_deref()).chain(pin.with.values());
        for (platform, archives) in builds.flat_map(|build| &build.platforms) {
            for (stack, version) in &named {
                let found: Vec<_> = archives.iter().filter(|it| it.name == stack.name).collect();
                assert!(matches!(found[..], [it] if it.version.is_in_series(version)), "{name}: {found:?}");
            }
            for archive in archives {
                let folder = archive.file.rsplit_once('/').map(|(folder, _)| folder);
                let is_in_place = match archive.source {
                    Source::Pypi => folder.is_none(),
                    Source::Debian => archive.file.starts_with("pool/"),
                    _ => folder == Some(platform) || folder == Some("noarch"),
                };
                let is_hash =
                    archive.sha256.len() == 64 && archive.sha256.bytes().all(|c| c.is_ascii_hexdigit());
                assert!(is_in_place && is_hash && archive.bytes > 0, "{name}: {archive:?}");
            }
        }
        count += 1;
    }
    assert!(count > pinned_names().len());
}

#[test]
#[ignore = "downloads every pin"]
fn every_pin_installs_and_every_mpi_runs() {
    let config = Config::load().unwrap();
    assert!(install_build_tools(&config).unwrap().libclang_dir.join("libclang.so.13").exists());

    let scratch = tempfile::tempdir().unwrap();
    let mut awkward = config.clone();
    awkward.cache = Cache::new(scratch.path().join("it's my cache"));
    fs::create_dir(awkward.cache.root()).unwrap();
    symlink(config.cache.root().join("downloads"), awkward.cache.root().join("downloads")).unwrap();
    for name in pinned_names() {
        let toolchain = match install(&name, &config) {
            Err(Error::Unobtainable { reason }) => {
                eprintln!("{name} is left out: {reason}");
                continue;
            }
            installed => installed.unwrap(),
        };
        assert!(!toolchain.library_path.is_empty(), "{name}");
        if toolchain.mpi.is_some() {
            compile_and_run(&toolchain, scratch.path());
            compile_and_run(&install(&name, &awkward).unwrap(), scratch.path());
        }
    }
}

fn compile_and_run(toolchain: &Toolchain, folder: &Path) {
    let run = |command: &mut Command| {
        let output = command.current_dir(folder).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{:?}: {output:?}", toolchain.roots);
        String::from_utf8(output.stdout).unwrap()
    };
    let mpi = toolchain.mpi.as_ref().unwrap();
    fs::write(folder.join("sum.c"), PROGRAM).unwrap();
    run(toolchain.command(&mpi.compiler).args(["sum.c", "-o", "sum"]));
    // This build starts only with a CUDA driver.
    if toolchain.package("mvapich").is_some() {
        return;
    }
    let mut job = toolchain.command("timeout");
    job.args(["-k", "5", "120"]).arg(toolchain.launcher.as_ref().unwrap());
    if mpi.abi == MpiAbi::OpenMpi {
        job.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]);
    }
    let preload = std::env::join_paths(&toolchain.preload).unwrap().into_string().unwrap();
    job.args(["-n", "2", "env", &format!("LD_PRELOAD={preload}"), "./sum"]);
    assert_eq!(run(&mut job), "22", "{:?}", toolchain.roots);
}
