//! What makes two runs the very same experiment.

use std::hash::{BuildHasher, RandomState};

use sha2::{Digest, Sha256};

use super::Runner;
use crate::launch::environment;
use crate::privacy::{Mask, Secrets};
use crate::{Case, Sources};

impl Runner {
    /// Stands for `case` on `toolchain`, with the settings that can change its outcome and its program's files.
    pub fn experiment(&self, case: &Case, toolchain: &str) -> String {
        let secrets = self.secrets_for(case);
        self.experiment_with(case, toolchain, &secrets, Sources::of(case, &secrets).as_ref())
    }

    pub(super) fn experiment_with(
        &self,
        case: &Case,
        toolchain: &str,
        secrets: &Secrets,
        sources: Option<&Sources>,
    ) -> String {
        let config = &self.config;
        let variables = (environment::inherited_by(case), self.overrides_for(case));
        let start =
            (&config.launcher, &config.launcher_args, config.nodes, &config.hosts, config.virtual_hosts);
        let place = (&self.sandbox, self.evidence_for(case), sources.map(|it| &it.working_folder));
        let settings =
            format!("{:?}", (serde_json::to_string(case).ok(), toolchain, variables, start, place));

        let mut digest = Sha256::new();
        match secrets.mask(&settings) == settings {
            true => digest.update(settings),
            // A password could be guessed from its hash, so runs that have one never count as the same.
            false => digest.update(RandomState::new().hash_one(std::process::id()).to_le_bytes()),
        }
        for file in sources.iter().flat_map(|sources| &sources.files) {
            let content = file.withheld.is_none().then(|| file.read()).flatten();
            let modified = file.modified.filter(|_| content.is_none());
            digest.update(format!("{:?}", (&file.path, file.bytes, modified)));
            digest.update(content.unwrap_or_default());
        }
        format!("{:.16x}", digest.finalize())
    }

    /// The secrets that a job of `case` is given, but for those of its toolchain.
    pub fn secrets_for(&self, case: &Case) -> Secrets {
        let mut secrets = self.secrets.clone();
        secrets.add_case(case);
        secrets
    }
}

/// Those of our environment and of the settings.
pub fn secrets_of(config: &crate::Config) -> Secrets {
    let mut secrets = Secrets::of_environment();
    secrets.add_variables(config.env.iter().chain(&config.granted.env));
    secrets.add_words(&config.launcher_args);
    [&config.mirrors.conda, &config.mirrors.pypi].into_iter().flatten().for_each(|it| secrets.add_text(it));
    secrets
}
