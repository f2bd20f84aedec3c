//! Logs in, causes out.

mod order;
mod reading;
mod samples;
#[path = "../../../text/tests/support/save.rs"]
mod save;
mod tables;

use std::sync::LazyLock;

use rankle_explain::{Explanation, Logs, Tables};
use rankle_toolchain::stack::Stack;

static TABLES: LazyLock<Tables> = LazyLock::new(|| Tables::new(Stack::built_in()));

/// The logs are named `0`, `1` and so on.
fn explain(texts: &[impl AsRef<[u8]>]) -> Explanation {
    let mut logs = Logs::new(&TABLES).with_error_line();
    for (name, text) in texts.iter().enumerate() {
        logs.add(&name.to_string(), text.as_ref()).unwrap();
    }
    logs.explain()
}

/// Such as `occupied_port (nccl), at 0:12`.
fn causes(texts: &[impl AsRef<[u8]>]) -> Vec<String> {
    explain(texts).causes.iter().map(ToString::to_string).collect()
}
