//! From a toolchain's name to its image, and to what is in that.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rankle_protocol::layout::{read_json, write_json};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Container, Engine, Host, Recipe, Run};
use crate::cache::share;
use crate::process::output;
use crate::stack::PackageSpec;
use crate::{Cache, Config, Containers, Error, Located, Origin, Result, SiteToolchain, Toolchain};

/// Makes a toolchain of any image: `image:NAME`.
const PREFIX: &str = "image:";

/// The image of a toolchain, whether or not this machine has it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Image {
    /// The toolchain's name.
    pub toolchain: String,
    /// The image's name, or its file.
    pub name: String,
    /// How the image is built, unless it is pulled.
    pub recipe: Option<Recipe>,
    site: SiteToolchain,
    engine: Option<Engine>,
    cache: Cache,
}

/// What a survey found, and in which state of the image.
#[derive(Serialize, Deserialize)]
struct Receipt {
    state: String,
    toolchain: Toolchain,
}

fn images_dir(cache: &Cache) -> PathBuf {
    cache.root().join("images").join(crate::packaged::platform())
}

fn short_hash(value: &impl std::fmt::Debug) -> String {
    format!("{:x}", Sha256::digest(format!("{value:?}")))[..16].to_owned()
}

impl Image {
    /// The image of the toolchain called `toolchain`, if that is one.
    pub fn of(toolchain: &str, config: &Config) -> Option<Self> {
        let (name, recipe, site) = match config.sites.get(toolchain) {
            Some(site) => (site.image.clone()?, None, site.clone()),
            None => Self::built_in(toolchain, &config.containers)?,
        };
        let name = match name.ends_with(".sif") {
            true => std::path::absolute(&name).ok()?.to_string_lossy().into_owned(),
            false => name,
        };
        let (engine, cache) = (config.containers.engine, config.cache.clone());
        Some(Self { toolchain: toolchain.into(), name, recipe, site, engine, cache })
    }

    pub(crate) fn built_in(
        name: &str,
        settings: &Containers,
    ) -> Option<(String, Option<Recipe>, SiteToolchain)> {
        if let Some(image) = name.strip_prefix(PREFIX) {
            return Self::can_be_called(image).then(|| (image.into(), None, SiteToolchain::default()));
        }
        let (recipe, site) = Recipe::of(name, settings)?;
        Some((format!("localhost/rankle-{}:{}", recipe.name, short_hash(&recipe)), Some(recipe), site))
    }

    /// Whether `name` is a valid image name, which the engine cannot take for an option.
    pub(crate) fn can_be_called(name: &str) -> bool {
        !name.is_empty() && !name.starts_with('-') && !name.contains(char::is_control)
    }

    /// Whether the image is a `.sif` file of the user's, which only Apptainer runs.
    pub fn is_file(&self) -> bool {
        self.name.ends_with(".sif")
    }

    /// Returns the engine that is to run the image. The error says what to install.
    pub fn engine(&self) -> Result<Engine, String> {
        let engine = Engine::find(if self.is_file() { Some(Engine::Apptainer) } else { self.engine })?;
        if self.is_file() && !self.file().is_file() {
            return Err(format!("there is no image file {:?}", self.name));
        }
        Ok(engine)
    }

    /// The path of the image's file, for Apptainer.
    pub fn file(&self) -> PathBuf {
        if self.is_file() {
            self.name.clone().into()
        } else {
            images_dir(&self.cache).join(short_hash(&self.name) + ".sif")
        }
    }

    /// Returns a token that changes whenever the image does, or `None` if `engine` does not have the image.
    pub fn state(&self, engine: Engine) -> Option<String> {
        match engine {
            Engine::Apptainer => self
                .file()
                .metadata()
                .ok()
                .map(|it| format!("{} {}.{}", it.len(), it.mtime(), it.mtime_nsec())),
            _ => engine.inspect(&self.name).map(|(id, _)| id),
        }
    }

    fn receipt(&self, engine: Engine) -> PathBuf {
        let question = (&self.site, Vec::from_iter(PackageSpec::built_in()));
        let key = (engine, &self.toolchain, &self.name, question, self.file(), env!("CARGO_PKG_VERSION"));
        images_dir(&self.cache).join(short_hash(&key) + ".json")
    }

    /// The toolchains whose images have been surveyed, and are still as they were.
    pub(crate) fn ready(config: &Config) -> impl Iterator<Item = String> {
        let files =
            fs::read_dir(images_dir(&config.cache)).into_iter().flatten().flatten().map(|entry| entry.path());
        let receipts = files
            .filter(|file| file.extension().is_some_and(|it| it == "json"))
            .flat_map(|file| read_json(&file));
        let names = receipts.map(|receipt: Receipt| receipt.toolchain.name);
        names.filter(|name| {
            Self::of(name, config).is_some_and(|image| matches!(image.locate(), Located::Ready(_)))
        })
    }

    pub(crate) fn locate(&self) -> Located {
        let engine = match self.engine() {
            Ok(engine) => engine,
            Err(reason) => return Located::Unavailable(reason),
        };
        let receipt = read_json(&self.receipt(engine)).ok();
        match receipt {
            Some(Receipt { state, toolchain }) if self.state(engine).as_ref() == Some(&state) => {
                Located::Ready(toolchain)
            }
            _ => Located::NotInstalled,
        }
    }

    /// Runs the payload's `survey` program in the image, which `engine` has, and keeps what it finds.
    pub fn survey(&self, engine: Engine, survey: &Path) -> Result<Toolchain> {
        let unusable = |reason: String| Error::Image { name: self.name.clone(), reason };
        let state = self.state(engine).ok_or_else(|| unusable(format!("{engine} does not have it")))?;
        let (id, digest) = match engine {
            Engine::Apptainer => (self.file().to_string_lossy().into_owned(), hash_file(&self.file())?),
            _ => engine.inspect(&state).ok_or_else(|| unusable(format!("{engine} has lost it")))?,
        };
        let mut run = Run::isolated();
        run.mount(survey, false);
        let site = serde_json::to_string(&self.site).map_err(|error| unusable(error.to_string()))?;
        let packages = serde_json::to_string(&Vec::from_iter(PackageSpec::built_in()));
        let packages = packages.map_err(|error| unusable(error.to_string()))?;
        let printed = output(run.command(engine, &Host::here(), &id, survey).args([site, packages]))
            .map_err(|reason| {
                // Without glibc's loader, an existing program fails with "no such file".
                let lacks_glibc = reason.contains("GLIBC_") || reason.to_lowercase().contains("no such file");
                let hint = if lacks_glibc { "; they need glibc 2.28 or later" } else { "" };
                unusable(format!("{engine} cannot run rankle's programs in it: {reason}{hint}"))
            })?;
        let found: Result<(Toolchain, Vec<PathBuf>), String> =
            serde_json::from_str(printed.lines().next_back().unwrap_or_default())
                .map_err(|error| unusable(error.to_string()))?;
        let (mut toolchain, files) = found.map_err(unusable)?;
        (toolchain.name, toolchain.origin) = (self.toolchain.clone(), Origin::Image);
        toolchain.container = Some(Container { engine, image: self.name.clone(), digest, id, files });

        let (path, receipt) = (self.receipt(engine), Receipt { state, toolchain });
        self.cache.create(&images_dir(&self.cache))?;
        let _lock = self.cache.lock("image-receipts")?;
        let written = write_json(&path, &receipt).and_then(|()| share(&path));
        written.map_err(Error::io("write", &path)).map(|()| receipt.toolchain)
    }
}

fn hash_file(path: &Path) -> Result<String> {
    let mut hash = Sha256::new();
    fs::File::open(path)
        .and_then(|mut file| std::io::copy(&mut file, &mut hash))
        .map_err(Error::io("read", path))?;
    Ok(format!("sha256:{:x}", hash.finalize()))
}
