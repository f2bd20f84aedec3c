//! Any bytes as a bundle. Checksums would stop nearly every change, so the first byte says which layer the
//! rest is, and the layers around it are made whole.

#![no_main]

use std::io::Write;
use std::path::{Component, Path};

use flate2::Compression;
use flate2::write::GzEncoder;
use rankle::Case;
use rankle_bundle::Bundle;
use rankle_fuzz::{check_text, sow};

const MANIFEST: &str = r#"{"format":1,"rankle":"0.1.0","platform":"linux-64","toolchain":"mpich-5.0.2+ucx-1.20.1",
"origin":"pinned","packages":[{"name":"ucx","version":"1.20.1rc2","source":"pypi"}],"pins":[{"name":"mpich",
"version":"5.0.2","build":"h0_1","source":"conda-forge","file":"linux-64/mpich.conda","bytes":9,
"sha256":"0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}],"evidence":"cpu","outcome":"hang",
"verdict":"fail","reason":"a","seeds":[1],"given":{"env":{"A":"b"}},"working_folder":"a/b","left_out":[]}"#;

const CASES: [&str; 2] = [
    "format = 1\nname = 'a'\n[workload]\nkind = 'program'\npath = '{here}/a.c'\nargs = ['b']\n",
    r#"format = 1
name = "mine::a"
faults = ["rank=1,call=MPI_Recv,nth=2,count=-5", "call=MPI_Send,delay=1.5s", "env=A=b\\,c", "shm=64MiB"]
patience = "2s"
watch = ["heap"]
env = { A = "b" }
profile = { enable = 1, domain = "a;b", acl_prof_task_time_level = "L1;9" }
workload = { kind = "point_to_point", count = 100 }
expect = { outcomes = ["reported"], rules = [{ rank = 1, log = "a+" }, { held_at_most = "1KiB" }] }
known = [{ source = "a", when = { packages = { ucx = "1.2..=2rc1" } }, expect = { outcomes = ["hang"] } }]
"#,
];

fn archived(manifest: &[u8], case: &[u8]) -> Vec<u8> {
    let long_name = format!("sources/{}", "long/".repeat(20) + "a.c");
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in [(&*long_name, &b"a"[..]), ("manifest.json", manifest), ("case.toml", case)] {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o755);
        archive.append_data(&mut header, Path::new("rankle-bundle").join(name), bytes).unwrap();
    }
    archive.into_inner().unwrap()
}

fn with_checksums(archive: &[u8]) -> Vec<u8> {
    let mut archive = archive.to_vec();
    for block in
        archive.as_chunks_mut::<512>().0.iter_mut().filter(|block| block[257..].starts_with(b"ustar"))
    {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        *block = *header.as_bytes();
    }
    archive
}

fn zipped(archive: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(archive).unwrap();
    encoder.finish().unwrap()
}

fn seeds() -> [Vec<u8>; 5] {
    let archive = archived(MANIFEST.as_bytes(), CASES[0].as_bytes());
    for case in CASES {
        Bundle::read(&zipped(&archived(MANIFEST.as_bytes(), case.as_bytes()))[..]).unwrap();
    }
    let [plain, rich] = CASES.map(str::as_bytes);
    [
        (b'z', &zipped(&archive)[..]),
        (b't', &archive),
        (b'm', MANIFEST.as_bytes()),
        (b'c', plain),
        (b'c', rich),
    ]
    .map(|(layer, bytes)| [&[layer], bytes].concat())
}

fn check_bundle(file: &[u8]) {
    let Ok(bundle) = Bundle::read(file) else { return };
    for path in bundle.sources().map(|(path, _)| path).chain([&*bundle.manifest.working_folder]) {
        assert!(path.components().all(|part| matches!(part, Component::Normal(_))), "{path:?}");
    }
    let mut written = Vec::new();
    bundle.write(&mut written).unwrap();
    let again = Bundle::read(&written[..]).unwrap();
    assert!(again.manifest == bundle.manifest && again.sources().eq(bundle.sources()));
}

fn check_case(text: &str) {
    match Case::from_toml(text) {
        Ok(case) => assert_eq!(Case::from_toml(&case.to_toml().unwrap()).unwrap(), case),
        Err(error) => check_text(|out| write!(out, "{error}")),
    }
}

libfuzzer_sys::fuzz_target!(init: sow(seeds()), |input: &[u8]| {
    match input {
        [b'z', file @ ..] => check_bundle(file),
        [b't', archive @ ..] => check_bundle(&zipped(&with_checksums(archive))),
        [b'm', manifest @ ..] => check_bundle(&zipped(&archived(manifest, CASES[0].as_bytes()))),
        [b'c', case @ ..] => check_case(&String::from_utf8_lossy(case)),
        _ => {}
    }
});
