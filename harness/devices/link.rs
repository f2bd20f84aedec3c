//! Links a virtual driver with its vendor's soname, symbol versions and dependencies.
//!
//! Each driver's build script includes this file as a module, and uses a part of it.

#![allow(dead_code)]

use std::ffi::OsString;
use std::fmt::Display;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// A wrapper that the compiler runs as its linker. rustc always passes an anonymous version script, and GNU ld
/// accepts no other script beside such a one.
const LINKER: &str = include_str!("linker.sh");

/// Names the library. It binds to its own functions, and stays loaded since it holds the state of a device.
pub fn named(soname: &str) {
    link_with(format_args!("-Wl,-soname,{soname},-Bsymbolic,-z,nodelete"));
}

/// Names the library, and gives every symbol that name as its version.
pub fn versioned_by_name(soname: &str) {
    // Only GNU ld has an option for that.
    link_with("-fuse-ld=bfd");
    link_with("-Wl,--default-symver");
    named(soname);
}

/// Names the library, and exports the symbols that `version_script` lists, under its versions.
pub fn versioned(soname: &str, version_script: &str) -> io::Result<()> {
    let real = run(compiler().arg("-print-prog-name=ld.bfd"))?;
    let linker = write("ld.bfd", &LINKER.replace("@LINKER@", &real.trim().replace('\'', r"'\''")))?;
    fs::set_permissions(linker, fs::Permissions::from_mode(0o755))?;
    write("versions.map", version_script)?;
    link_with("-fuse-ld=bfd");
    link_with(format_args!("-B{}", folder().display()));
    named(soname);
    Ok(())
}

/// Imports `functions` from the library `soname`, which is to be installed in the same folder.
///
/// Cargo cannot link one `cdylib` against another, so the linker gets a file with only the names.
pub fn import<'a>(soname: &str, version: &str, functions: impl Iterator<Item = &'a str>) -> io::Result<()> {
    let source: String = functions.map(|name| format!("void {name}(void) {{}}\n")).collect();
    let script = write("imports.map", &format!("{version} {{ global: *; }};"))?;
    let library = folder().join("imports.so");
    let mut command = compiler();
    command.args(["-shared", "-fPIC", "-nostdlib", &format!("-Wl,-soname,{soname}")]);
    command.args(["-Xlinker", "--version-script", "-Xlinker"]).arg(script);
    run(command.arg(write("imports.c", &source)?).arg("-o").arg(&library))?;
    link_with(library.display());
    // Use RPATH, not RUNPATH: it is searched before `LD_LIBRARY_PATH`, which may have the vendor's own library.
    link_with("-Wl,--disable-new-dtags,-rpath,$ORIGIN");
    Ok(())
}

fn link_with(argument: impl Display) {
    println!("cargo::rustc-link-arg-cdylib={argument}");
}

fn compiler() -> Command {
    Command::new(env::var_os("RUSTC_LINKER").unwrap_or_else(|| OsString::from("cc")))
}

fn folder() -> PathBuf {
    env::var_os("OUT_DIR").expect("cargo sets it for a build script").into()
}

fn write(name: impl AsRef<Path>, text: &str) -> io::Result<PathBuf> {
    let path = folder().join(name);
    fs::write(&path, text).map(|()| path)
}

fn run(command: &mut Command) -> io::Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(io::Error::other(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr))));
    }
    String::from_utf8(output.stdout).map_err(io::Error::other)
}
