//! Computes the hash that says whether two runs are the same experiment.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use sha2::{Digest, Sha256};

use super::Runner;
use crate::launch::environment;
use crate::privacy::{Mask, Secrets};
use crate::{Case, CaseResult, Sources};

/// Prefixes of the environment variables that change with each command, terminal or test.
const SESSION_VARIABLES: [&str; 10] =
    ["_", "DBUS_", "NEXTEST", "OLDPWD", "SHLVL", "SSH_", "TERM", "TMUX", "WINDOW", "XDG_SESSION"];

impl Runner {
    /// Returns a hash of `case`, `toolchain`, the settings that can change the outcome, and the program's files.
    pub fn experiment(&self, case: &Case, toolchain: &str) -> String {
        let secrets = self.secrets_for(case);
        self.experiment_with(case, toolchain, &secrets, self.sources_for(case, &secrets).as_ref())
    }

    pub(super) fn experiment_with(
        &self,
        case: &Case,
        toolchain: &str,
        secrets: &Secrets,
        sources: Option<&Sources>,
    ) -> String {
        let config = &self.config;
        // A case that carries its program is the same experiment from any folder and any shell.
        let sources = sources.filter(|_| !case.carries_files());
        let variables = (environment::inherited_by(case), self.overrides_for(case));
        let start =
            (&config.launcher, &config.launcher_args, config.nodes, &config.hosts, config.virtual_hosts);
        let place = (&self.sandbox, self.evidence_for(case), sources.map(|it| &it.working_folder));
        let settings = format!(
            "{:?}",
            (
                serde_json::to_string(&case.clone().with_stacks(&config.stacks)).ok(),
                toolchain,
                variables,
                start,
                place
            )
        );

        let mut digest = Sha256::new();
        match secrets.mask(&settings) == settings {
            true => digest.update(settings),
            // A password could be guessed from its hash, so runs that have one never count as the same.
            false => digest.update(RandomState::new().hash_one(std::process::id()).to_le_bytes()),
        }
        if sources.is_some() && !case.is_confined() {
            digest.update(format!("{:?}", shell_variables(secrets)));
        }
        for file in sources.iter().flat_map(|sources| &sources.files) {
            let content = file.withheld.is_none().then(|| file.read()).flatten();
            let modified = file.modified.filter(|_| content.is_none());
            digest.update(format!("{:?}", (&file.path, file.bytes, modified)));
            digest.update(content.unwrap_or_default());
        }
        format!("{:.16x}", digest.finalize())
    }

    /// The secrets that a job of `case` is given, except those of its toolchain.
    pub fn secrets_for(&self, case: &Case) -> Secrets {
        let mut secrets = self.secrets.clone();
        secrets.add_case(case);
        secrets
    }
}

/// Extends the hash `experiment` with the files that the program of `result` turned out to read.
pub fn with_inputs(experiment: String, result: &CaseResult) -> String {
    let Some((folder, sources)) = result.record.as_deref().and_then(|it| Some((it, Sources::stored_in(it)?)))
    else {
        return experiment;
    };
    let with = |experiment: String, more: &dyn std::fmt::Debug| {
        format!("{:.16x}", Sha256::digest(format!("{:?}", (experiment, more))))
    };
    let experiment = if sources.inputs.is_empty() { experiment } else { with(experiment, &sources.inputs) };
    match sources.piped_input().map(|file| file.copy.as_ref()) {
        None => experiment,
        Some(Some(copy)) => with(experiment, &std::fs::read(folder.join(copy)).ok()),
        // An input that was not kept is never known to be the same.
        Some(None) => with(experiment, &RandomState::new().hash_one(folder)),
    }
}

/// The inherited environment variables, any of which can change what a user's program does.
fn shell_variables(secrets: &Secrets) -> BTreeMap<String, String> {
    let all =
        std::env::vars_os().map(|(name, value)| [name, value].map(|it| it.to_string_lossy().into_owned()));
    let lasting = all.filter(|[name, _]| !SESSION_VARIABLES.iter().any(|start| name.starts_with(start)));
    lasting.map(|[name, value]| (name, secrets.mask(&value))).collect()
}

/// The secrets in our environment and in the settings.
pub fn secrets_of(config: &crate::Config) -> Secrets {
    let mut secrets = Secrets::of_environment();
    secrets.add_variables(config.env.iter().chain(&config.granted.env));
    secrets.add_words(&config.launcher_args);
    [&config.mirrors.conda, &config.mirrors.pypi, &config.mirrors.debian]
        .into_iter()
        .flatten()
        .for_each(|it| secrets.add_text(it));
    secrets
}
