//! The programs that run containers.

use std::process::Command;
use std::sync::OnceLock;

use serde::Deserialize;

use super::Host;
use crate::process::{inherited, output, which};

rankle_protocol::named_enum! {
    /// A program that runs containers, in the order in which rankle looks for one.
    #[non_exhaustive]
    pub enum Engine as "container engine" {
        /// podman, as root or not.
        Podman = "podman",
        /// Docker, with its daemon on this machine.
        Docker = "docker",
        /// Apptainer.
        Apptainer = "apptainer",
    }
}

impl Engine {
    /// Returns `wanted`, or else the first engine that works here. The error says what to install.
    pub fn find(wanted: Option<Self>) -> Result<Self, String> {
        let mut problems = Vec::new();
        for engine in Self::ALL.iter().filter(|engine| wanted.is_none_or(|wanted| wanted == **engine)) {
            if which(engine.name(), &inherited("PATH")).is_some() {
                match engine.why_unusable() {
                    None => return Ok(*engine),
                    Some(why_unusable) => problems.push(why_unusable),
                }
            }
        }
        let names = wanted.map_or("podman, docker or apptainer", Self::name);
        Err(match problems.pop() {
            Some(why_unusable) if wanted.is_some() => why_unusable,
            Some(why_unusable) => format!("{why_unusable}; start it, or install podman or apptainer"),
            None => format!("it needs a container engine; install {names}"),
        })
    }

    /// Says why the engine cannot be used although it is installed. Many machines have Docker's client without its
    /// daemon.
    fn why_unusable(self) -> Option<String> {
        static DAEMON: OnceLock<Option<String>> = OnceLock::new();
        let ask = || output(Command::new(self.name()).args(["version", "--format", "{{.Server.Version}}"]));
        let silence = || ask().err().map(|reason| format!("Docker's daemon does not answer ({reason})"));
        (self == Self::Docker).then(|| DAEMON.get_or_init(silence).clone()).flatten()
    }

    /// The engine's command, with the options that all its subcommands need on `host`.
    pub fn command(self, host: &Host) -> Command {
        let mut command = Command::new(self.name());
        match self {
            Self::Podman if host.needs_runc => command.args(["--runtime", "runc"]),
            Self::Apptainer => command.args(["--silent", "--nocolor"]),
            _ => &mut command,
        };
        command
    }

    /// The id and the digest of the image called `name` in the store of podman or Docker.
    pub fn inspect(self, name: &str) -> Option<(String, String)> {
        identify(&output(Command::new(self.name()).args(["image", "inspect", name])).ok()?)
    }
}

fn identify(inspected: &str) -> Option<(String, String)> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Inspected {
        id: String,
        digest: Option<String>,
        repo_digests: Option<Vec<String>>,
    }
    let image = serde_json::from_str::<Vec<Inspected>>(inspected).ok()?.into_iter().next()?;
    let id = format!("sha256:{}", image.id.trim_start_matches("sha256:"));
    let pulled = || Some(image.repo_digests?.first()?.rsplit_once('@')?.1.to_owned());
    let digest = image.digest.filter(|digest| !digest.is_empty()).or_else(pulled);
    Some((id.clone(), digest.unwrap_or(id)))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case::podman(r#"[{"Id": "1d", "Digest": "sha256:d1", "RepoDigests": ["a@sha256:00"]}]"#, "sha256:d1")]
    #[case::pulled_by_docker(r#"[{"Id": "sha256:1d", "RepoDigests": ["a@sha256:d1"]}]"#, "sha256:d1")]
    #[case::built_by_docker(r#"[{"Id": "sha256:1d", "RepoDigests": null}]"#, "sha256:1d")]
    fn every_image_has_a_digest(#[case] inspected: &str, #[case] digest: &str) {
        assert_eq!(super::identify(inspected), Some(("sha256:1d".into(), digest.into())));
    }
}
