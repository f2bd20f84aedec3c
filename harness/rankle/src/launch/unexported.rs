//! Finds where the declared calls are that no library exports, so that the result can say why none was intercepted.

use std::collections::BTreeMap;
use std::path::PathBuf;

use object::elf::SHT_SYMTAB;
use rankle_protocol::names::Resemblance;

use super::Job;
use crate::check::missing_calls;
use crate::{Record, soname};

/// For each such call, the name of the program or library that has a function of that name.
pub fn find(job: &Job, record: &Record) -> BTreeMap<String, String> {
    let missing = missing_calls(record);
    // An untrusted job must not choose files of this machine to be read.
    if missing.is_empty() || job.case.is_confined() {
        return BTreeMap::new();
    }
    let own = job.sources.iter().flat_map(|sources| &sources.files).map(|file| file.path.clone());
    let mut files = Vec::from_iter([record.folder.join(Record::PROGRAM)].into_iter().chain(own));
    files.extend(record.loaded_libraries().into_iter().cloned());
    let holder = |call: &str| {
        // An optimiser names its copies of a function like `sum.constprop.0`.
        let is_call = |symbol: &str| {
            symbol.split('.').next() == Some(call) || Resemblance::of_compiled(symbol, call).is_some()
        };
        let has_call = |file: &&PathBuf| file.is_file() && soname::has_function(file, SHT_SYMTAB, is_call);
        Some(files.iter().find(has_call)?.file_name()?.to_string_lossy().into_owned())
    };
    missing.into_iter().filter_map(|call| holder(&call).map(|file| (call, file))).collect()
}
