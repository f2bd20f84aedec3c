//! What a toolchain can be called.

use rankle_toolchain::{Cache, Config, Located, Result, locate};
use rstest::rstest;

fn look_up(name: &str) -> Result<Located> {
    let mut config = Config::default();
    config.cache = Cache::new("/nonexistent");
    config.sites.insert("cluster-mpi".into(), Default::default());
    locate(name, &config)
}

#[rstest]
#[case("openmpi-5.0.11")]
#[case("mpich-4.1.2")]
#[case("ucx-1.14.1.post2+openmpi-5.0.5")]
fn any_version_can_be_named(#[case] name: &str) {
    assert_eq!(look_up(name).unwrap(), Located::NotInstalled);
}

#[rstest]
#[case("opnmpi-5.0.11", "unknown toolchain \"opnmpi-5.0.11\"; did you mean \"openmpi-5.0.11\"?")]
#[case("mpcih-4.1.2", "did you mean \"mpich-4.1.2\"?")]
#[case("OpenMPI-5.0.5", "did you mean \"openmpi-5.0.5\"?")]
#[case("mpich=4.1.2", "did you mean \"mpich-4.1.2\"?")]
#[case("openmpi/4.1.5", "did you mean \"openmpi-4.1.5\"?")]
#[case("openmpi-5.0.5,ucx-1.16.0", "did you mean \"openmpi-5.0.5+ucx-1.16.0\"?")]
#[case("sytem", "did you mean \"system\"?")]
#[case("clustermpi", "did you mean \"cluster-mpi\"?")]
#[case("openmpi", "add a version, as in \"openmpi-5.0.11\"")]
#[case("mpich", "add a version, as in \"mpich-5.0.2\"")]
#[case("ucx", "add a version, as in \"ucx-1.22.0\"")]
#[case("zzz", "expected one of: cluster-mpi, system, ")]
#[case("", "unknown toolchain \"\"")]
#[case("mpich-../../a", "unknown toolchain")]
#[case("a\u{1b}[2J\n", "unknown toolchain \"a\\u{1b}[2J\\n\"")]
#[case("openmpi-5.0.11+mpich-5.0.2", "mpich cannot stand beside openmpi")]
#[case("ucx-1.20.1+ucx-1.22.0", "ucx cannot stand beside ucx")]
#[case(&format!("mpich-1{}", ".1".repeat(100)), "at most 128 characters")]
fn a_wrong_name_gets_the_nearest(#[case] name: &str, #[case] says: &str) {
    let message = look_up(name).unwrap_err().to_string();
    assert!(message.contains(says), "{message}");
    assert!(!message.contains(char::is_control), "{message:?}");
}
