//! The option `--wrap` of `exec` and `run`.

use anyhow::{Context, ensure};
use rankle::Case;

#[derive(clap::Args)]
pub struct WrapOption {
    /// Run each rank under this command, such as valgrind, 'env LD_PRELOAD=libasan.so' or gdb, and keep its report
    #[arg(long, value_name = "COMMAND")]
    wrap: Option<String>,
}

impl WrapOption {
    pub fn apply(&self, case: Case) -> anyhow::Result<Case> {
        let Some(command) = &self.wrap else { return Ok(case) };
        let words = shlex::split(command)
            .with_context(|| format!("a quote in --wrap {command:?} is never closed"))?;
        ensure!(!words.is_empty(), "--wrap needs a command, such as valgrind");
        Ok(case.wrap(words))
    }

    /// The option as it is typed, if it was given.
    pub fn word(&self) -> Option<String> {
        self.wrap.as_ref().map(|command| format!("--wrap={command}"))
    }
}
