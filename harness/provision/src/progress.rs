//! Progress bars and messages during installation.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// The bars of the installations that run side by side.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Writes a line that stays, for logs as well as terminals.
pub(crate) fn announce(line: &str) {
    // A closed standard error is no reason to stop installing.
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{line}"));
}

/// A bar that shows only on a terminal, and goes when it is dropped.
pub(crate) fn bar(activity: &'static str, bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:>13} [{wide_bar}] {bytes:>10} of {total_bytes}")
        .expect("the template is valid")
        .progress_chars("=> ");
    let bar = BARS
        .add(ProgressBar::new(bytes))
        .with_style(style)
        .with_message(activity)
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

/// A spinner for work of unknown length, shown and removed like a [`bar`].
pub(crate) fn spinner(activity: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:>13} {spinner} {elapsed}").expect("the template is valid");
    let spinner = BARS.add(ProgressBar::new_spinner()).with_style(style).with_message(activity);
    spinner.enable_steady_tick(Duration::from_millis(200));
    spinner.with_finish(ProgressFinish::AndClear)
}
