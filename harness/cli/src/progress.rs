//! Keeping a command's folder marked as unfinished, from before anything can fail until its last result.

use std::path::PathBuf;
use std::process::ExitCode;

use rankle::privacy::{Mask, Secrets};
use rankle::{Config, Runner, Unfinished};
use sha2::{Digest, Sha256};

use crate::settings::Settings;

/// How far a command has come.
pub struct Progress {
    mark: Option<Unfinished>,
    /// The secrets to mask in the reason for stopping.
    secrets: Secrets,
}

/// Does `work`, and leaves a mark unless that calls [`Progress::finish`].
pub fn tracked(
    settings: &Settings,
    work: impl FnOnce(&mut Progress) -> anyhow::Result<ExitCode>,
) -> anyhow::Result<ExitCode> {
    let (words, mut secrets) = (crate::command_line::typed(), Secrets::of_environment());
    secrets.add_words(&words);
    secrets.add_words(&Vec::from_iter(words.iter().filter_map(|word| word.strip_prefix("--launcher-arg="))));
    let command = secrets.mask(&words.join(" "));
    // Mark a shared results folder at once, so that its readers learn of a wrong call too. A new folder is made only
    // later.
    let shared: Option<PathBuf> = settings.out().or_else(|| Config::load().ok()?.out);
    let plan = digest([command.clone(), format!("{:?}", std::env::current_dir().ok())]);
    let mark = shared.map(|folder| Unfinished::begin(&folder, plan)).transpose()?;
    let mut progress = Progress { mark, secrets };
    work(&mut progress).inspect_err(|error| {
        progress.say(&format!(
            "it stopped with an error: {}\nIt was: {command}",
            Unfinished::first_line(&format!("{error:#}"))
        ))
    })
}

impl Progress {
    /// Records the `experiments` that the command is about to run, with one item for each repeat.
    pub fn plan(
        &mut self,
        runner: &Runner,
        experiments: impl IntoIterator<Item = String>,
    ) -> anyhow::Result<()> {
        self.secrets.add_variables(&runner.config().env);
        match &mut self.mark {
            Some(mark) => mark.plan(digest(experiments)),
            None => self.mark = Some(runner.mark_unfinished(digest(experiments))?),
        }
        Ok(())
    }

    /// Sets the reason that is shown if the command stops here.
    pub fn say(&self, reason: &str) {
        self.mark.iter().for_each(|mark| mark.say(&self.secrets.mask(reason)));
    }

    /// Removes the mark, once the command has all its results.
    pub fn finish(&mut self) {
        self.mark.take().into_iter().for_each(Unfinished::finish);
    }
}

fn digest(parts: impl IntoIterator<Item = String>) -> String {
    let mut parts = Vec::from_iter(parts);
    parts.sort();
    format!("{:.16x}", Sha256::digest(parts.join("\n")))
}
