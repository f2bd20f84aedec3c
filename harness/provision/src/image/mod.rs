//! Building and pulling container images.

mod definition;

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use rankle_toolchain::container::{Engine, Host, Image, Recipe};
use rankle_toolchain::packaged::share;
use rankle_toolchain::{Config, ProcessGuard};

use crate::error::io;
use crate::scratch::Scratch;
use crate::{Error, Result, progress};

const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

/// Builds or pulls `image` if necessary, and returns the engine that has it.
pub fn install_image(image: &Image, config: &Config) -> Result<Engine> {
    let engine =
        image.engine().map_err(|reason| Error::Unavailable { name: image.toolchain.clone(), reason })?;
    if image.state(engine).is_some() {
        return Ok(engine);
    }
    if config.offline {
        return Err(Error::Offline { what: format!("the image of {}", image.toolchain) });
    }
    let build_dir =
        ImageBuildDir { image, engine, host: Host::here(), scratch: Scratch::new("image", &config.cache)? };
    // Another run may have built the image while we waited for the folder's lock.
    if image.state(engine).is_none() {
        match &image.recipe {
            Some(recipe) => build_dir.build(recipe)?,
            None => build_dir.pull()?,
        }
        if engine == Engine::Apptainer {
            let file = image.file();
            config.cache.create(file.parent().unwrap_or(&file))?;
            fs::rename(build_dir.partial(), &file).and_then(|()| share(&file)).map_err(io("write", &file))?;
        }
    }
    Ok(engine)
}

struct ImageBuildDir<'a> {
    image: &'a Image,
    engine: Engine,
    host: Host,
    scratch: Scratch,
}

impl ImageBuildDir<'_> {
    /// The path at which Apptainer builds its file. A file at the final path counts as complete.
    fn partial(&self) -> std::path::PathBuf {
        self.scratch.path().join("partial.sif")
    }

    fn pull(&self) -> Result<()> {
        let name = &self.image.name;
        progress::announce(&format!("Pulling {name:?} with {}", self.engine));
        let mut pull = self.engine.command(&self.host);
        match self.engine {
            Engine::Apptainer if name.contains("://") => pull.arg("pull").arg(self.partial()).arg(name),
            Engine::Apptainer => pull.arg("pull").arg(self.partial()).arg(format!("docker://{name}")),
            _ => pull.args(["pull", "--quiet", name]),
        };
        let advice = format!("check the name, or load the image into {} yourself", self.engine);
        self.run(&mut pull).map_err(|reason| failure("pull", name, reason, &advice))
    }

    fn build(&self, recipe: &Recipe) -> Result<()> {
        progress::announce(&format!(
            "Building the {} image with {} (once; it takes minutes)",
            recipe.name, self.engine
        ));
        let mut arguments = recipe.arguments.clone();
        arguments.extend(
            recipe.debian_suite().and_then(|suite| self.bootstrap(suite)).map(|base| ("BASE".into(), base)),
        );

        let context = self.scratch.path().join("context");
        let file = context.join("Containerfile");
        let mut build = self.engine.command(&self.host);
        let text = if self.engine == Engine::Apptainer {
            build.arg("build").arg(self.partial()).arg(&file);
            definition::from_containerfile(recipe.containerfile, &arguments)
        } else {
            // With the host's network, apt reaches what the host's does.
            build
                .args(["build", "--force-rm", "--network=host", "--tag", &self.image.name])
                .args(self.host.limits());
            build.args(arguments.iter().map(|(name, value)| format!("--build-arg={name}={value}")));
            // Only podman passes proxies on by default. A build argument without a value takes that of the variable.
            if self.engine == Engine::Docker {
                let names =
                    PROXY_VARIABLES.into_iter().flat_map(|name| [name.to_owned(), name.to_uppercase()]);
                build.args(names.map(|name| format!("--build-arg={name}")));
            }
            build.arg("--file").arg(&file).arg(&context);
            recipe.containerfile.to_owned()
        };
        fs::create_dir(&context).and_then(|()| fs::write(&file, text)).map_err(io("write", &file))?;
        let advice = match (arguments.contains_key("BASE") || recipe.debian_suite().is_none(), self.engine) {
            (true, _) => "it needs its base image, and the packages of that image's distribution",
            (false, Engine::Apptainer) => {
                "with no image registry, set RANKLE_BASE_IMAGE to a .sif file of Debian"
            }
            (false, _) => "with no image registry, install mmdebstrap or set RANKLE_BASE_IMAGE",
        };
        self.run(&mut build).map_err(|reason| failure("build", &self.image.toolchain, reason, advice))
    }

    /// Builds a Debian base image with mmdebstrap, if that is installed, so that no image registry is needed.
    fn bootstrap(&self, suite: &str) -> Option<String> {
        let (name, archive) =
            (format!("localhost/rankle-base:{suite}"), self.scratch.path().join("base.tar"));
        if self.engine == Engine::Apptainer {
            return None;
        }
        if self.engine.inspect(&name).is_some() {
            return Some(name);
        }
        let absent = Command::new("mmdebstrap").arg("--version").output();
        if absent.is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            return None;
        }
        let made = self.run(Command::new("mmdebstrap").args(["--variant=apt", suite]).arg(&archive));
        match made
            .and_then(|()| self.run(self.engine.command(&self.host).arg("import").arg(&archive).arg(&name)))
        {
            Ok(()) => Some(name),
            Err(reason) => {
                progress::announce(&format!(
                    "mmdebstrap made no base, so Debian's image is used: {reason:?}"
                ));
                None
            }
        }
    }

    /// Runs `command`. If it fails, the error is the last lines of its output.
    fn run(&self, command: &mut Command) -> Result<(), String> {
        let path = self.scratch.path().join("log");
        let _spinner = progress::spinner("working");
        let status = File::create(&path)
            .and_then(|log| {
                ProcessGuard::during(
                    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log),
                    Command::status,
                )
            })
            .map_err(|error| error.to_string())?;
        if status.success() { Ok(()) } else { Err(log_tail(&path)) }
    }
}

fn failure(action: &'static str, name: &str, reason: String, advice: &str) -> Error {
    // podman would ask which registry is meant, and guessing could fetch somebody else's image.
    let is_short_name = reason.contains("short-name");
    let advice =
        if is_short_name { "write the image's full name, with its registry in front" } else { advice };
    Error::Image { action, name: name.to_owned(), reason, advice: advice.to_owned() }
}

/// Returns the last lines of `log`, each shortened, since an engine's last line repeats the whole build step.
fn log_tail(log: &Path) -> String {
    let text = String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned();
    let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
    let last = &lines[lines.len().saturating_sub(3)..];
    Vec::from_iter(last.iter().map(|line| String::from_iter(line.trim().chars().take(560 / last.len()))))
        .join("; ")
}
