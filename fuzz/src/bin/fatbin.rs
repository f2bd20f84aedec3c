//! Any bytes as a library with device code: read, compared with another, and printed.

#![no_main]

#[path = "../../../harness/stacks/libcost/reader/tests/libcost/fatbin.rs"]
mod fatbin;
#[path = "../../../harness/stacks/libcost/reader/tests/libcost/packed.rs"]
mod packed;

use std::io::Cursor;

use fatbin::*;
use packed::*;
use rankle_fuzz::{check_json, check_text, sow};
use rankle_libcost::{Baseline, Error, Library, Options, Report};

fn seeds() -> Vec<Vec<u8>> {
    let template = "_ZN3cub6kernelINS_5agentIfLi4EEEZ4mainEUlvE_JPKiRA3_dEEEvT_DpT1_";
    let cuda = container(&[plain_cubin(80, &[(template, 8)]), entry(1, 90, 0x10_0000, b"ptx", 0)]);
    [whole_files(), vec![cuda, bundle(&["gfx90a:xnack-", "amdgcnspirv"], &code_object(template))]].concat()
}

libfuzzer_sys::fuzz_target!(init: sow(seeds()), |file: &[u8]| {
    match Library::read(Cursor::new(file)) {
        Ok(library) => {
            let mut options = Options::default();
            options.families = 10;
            let earlier = Library::read(Cursor::new(container(&[plain_cubin(90, &[("fill", 9)])]))).unwrap();
            options.baseline = Some(Baseline::Library(earlier));
            let report = Report::new(&library, &options).unwrap();
            check_text(|out| report.write_text(out));
            check_json(|out| report.write_json(out));
        }
        Err(error) => {
            assert!(!matches!(error, Error::Io(_)), "damage is blamed on the disk: {error}");
            check_text(|out| write!(out, "{error}"));
        }
    }
});
