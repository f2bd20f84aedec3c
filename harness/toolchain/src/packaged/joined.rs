//! Toolchains whose names join several pins, so that not every combination needs a pin of its own.

use super::pin::pins_of;
use super::{Archive, PackageList, Pin};
use crate::Version;
use crate::stack::PackageSpec;

/// The parts of a name that come from pins of their own.
#[derive(Debug)]
pub struct Joined {
    /// The name of the toolchain without those parts, if it has others.
    pub others: Option<String>,
    /// The archives of each part.
    parts: Vec<Vec<Archive>>,
    /// The packages that those parts stand for.
    packages: Vec<&'static str>,
}

impl Joined {
    /// Takes out of `name` the packages that only pins have, and those with another build for a companion in the
    /// name. Returns `None` if there are none, or if a pin is missing.
    pub fn of(name: &str) -> Option<Self> {
        let PackageList(named) = name.parse().ok()?;
        let (mut others, mut parts, mut packages) = (Vec::new(), Vec::new(), Vec::new());
        for (package, version) in &named {
            let part = format!("{}-{version}", package.name);
            let pin = if package.is_only_pinned() {
                Some(Pin::named(&part)?)
            } else {
                Pin::named(&part)
                    .and_then(|pin| named.iter().find_map(|(other, _)| pin.with.get(&other.name)))
            };
            match pin {
                Some(pin) => {
                    parts.push(pin.for_this_machine()?);
                    packages.push(&*package.name);
                }
                None => others.push(part),
            }
        }
        let others = Some(others.join("+")).filter(|name| !name.is_empty());
        (!parts.is_empty()).then_some(Self { others, parts, packages })
    }

    /// The releases of `package` that come from a pin when they are joined with `others`, oldest first.
    pub fn releases(package: &PackageSpec, others: &[String]) -> Vec<Version> {
        let joins = |part: &str| {
            let joined = Self::of(&[others, &[part.to_owned()]].concat().join("+"));
            joined.is_some_and(|joined| joined.packages.contains(&&*package.name))
        };
        let mut releases = Vec::from_iter(pins_of(package).filter(|(part, _)| joins(part)).map(|(_, it)| it));
        releases.sort();
        releases
    }

    /// All the toolchain's archives, if its other packages have a pin too.
    pub(super) fn pin(self) -> Option<Vec<Archive>> {
        let others = self.others.as_deref().map_or(Some(Vec::new()), Pin::archives)?;
        Some(self.added_to(others))
    }

    /// Joins the archives of the parts with those of the other packages.
    ///
    /// Two builds of a dependency may have different sonames, so both are kept. The newer is unpacked last, and so
    /// provides the files that both have.
    pub fn added_to(self, mut archives: Vec<Archive>) -> Vec<Archive> {
        archives.retain(|archive| !self.packages.contains(&&*archive.name));
        archives.extend(self.parts.into_iter().flatten());
        archives.sort_by_cached_key(|it| (it.name.clone(), it.version.clone(), it.build.clone()));
        archives.dedup();
        archives
    }
}
