//! Installations of the doubles, each like one release.

use crate::support::double::Site;

/// `1.3.4` as `134`, for the preprocessor.
fn number(release: &str) -> String {
    release.replace('.', "")
}

/// Ranks get streams that only queue, and CANN's error texts.
fn add_acl(site: &mut Site) {
    // It only lends its name, by which the loader finds the virtual NPU.
    site.compile("ascend/doubles/ranks.h", "name.so", &["-xc", "-Wl,-soname,libascendcl.so"]);
    let name = site.library("name.so");
    site.compile("ascend/doubles/acl.c", "libacl_double.so", &["-Wl,--no-as-needed", name.to_str().unwrap()]);
    site.description.preload.push(site.library("libacl_double.so"));
}

/// Ascend SHMEM of a declared release.
pub fn shmem(release: &str) -> Site {
    let mut site = Site::new("aclshmem", release);
    add_acl(&mut site);
    site.compile("ascend/doubles/shmem.c", "libshmem.so", &[&format!("-DRELEASE={}", number(release))]);
    std::fs::write(site.library("aclshmem_bootstrap_mpi.so"), "").unwrap();
    site
}

/// The HCCL of a declared release of CANN.
pub fn hccl(release: &str) -> Site {
    let (mut site, cann) = (Site::new("cann", release), format!("-DCANN={}", number(release)));
    add_acl(&mut site);
    site.compile("ascend/doubles/hccl.c", "libhcomm.so", &[&cann]);
    let rest = site.library("libhcomm.so");
    let flags = [&cann, "-DOPERATORS", "-Wl,--no-as-needed", rest.to_str().unwrap()];
    site.compile("ascend/doubles/hccl.c", "libhccl.so", &flags);
    site
}
