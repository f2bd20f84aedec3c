//! Linker options, for the build scripts of all releases.

#[path = "../link.rs"]
mod link;

/// `added` is the part of the version script that only this release has.
pub fn link(soname: &str, added: &str) -> std::io::Result<()> {
    link::versioned(soname, &[include_str!("versions.map"), added].concat())?;
    let declared = include_str!("src/hsa.rs").split("fn ").filter_map(|rest| rest.split('(').next());
    link::import("libhsa-runtime64.so.1", "ROCR_1", declared.filter(|name| name.starts_with("hsa_")))
}
