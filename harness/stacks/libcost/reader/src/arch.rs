//! Architectures, and which code runs on which device.

use std::fmt;
use std::str::FromStr;

use super::Error;

/// A GPU architecture, such as `sm_90`, `sm_100f` or `gfx90a:xnack-`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arch(Kind);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Sm(u32, Scope),
    Amd(String),
}

/// The devices that NVIDIA code is built for, widest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Portable,
    Family,
    Exact,
}

/// Whether code is ready to run, or is PTX or SPIR-V that the driver compiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Form {
    Compiled,
    Jit,
}

/// What an image was built for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub arch: Arch,
    pub form: Form,
}

pub(crate) const SPIRV: &str = "amdgcnspirv";

/// LLVM's generic AMD targets, and the processors that run their code.
const AMD_GENERIC_TARGETS: [(&str, &[&str]); 6] = [
    ("gfx9-generic", &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"]),
    ("gfx9-4-generic", &["gfx940", "gfx941", "gfx942", "gfx950"]),
    ("gfx10-1-generic", &["gfx1010", "gfx1011", "gfx1012", "gfx1013"]),
    ("gfx10-3-generic", &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"]),
    (
        "gfx11-generic",
        &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"],
    ),
    ("gfx12-generic", &["gfx1200", "gfx1201"]),
];

impl Target {
    /// The driver's choice among the targets of one module: compiled code before code that it must
    /// compile, one processor's before a generic target's, and then the newest and most specific.
    pub fn chosen<'a>(targets: impl IntoIterator<Item = &'a Self>, device: &Arch) -> Option<&'a Self> {
        let usable = targets.into_iter().filter(|target| target.arch.runs_on(device, target.form));
        usable.max_by_key(|target| (target.form == Form::Compiled, !target.arch.is_generic(), &target.arch))
    }
}

impl Arch {
    pub(crate) fn sm(number: u32, scope: Scope) -> Self {
        Self(Kind::Sm(number, scope))
    }

    fn is_generic(&self) -> bool {
        matches!(&self.0, Kind::Amd(name) if name.contains("-generic"))
    }

    /// Whether code for this architecture can run on `device`.
    pub(crate) fn runs_on(&self, device: &Self, form: Form) -> bool {
        match (&self.0, &device.0) {
            (&Kind::Sm(code, scope), &Kind::Sm(device, _)) => match (scope, form) {
                (Scope::Exact, _) => code == device,
                (Scope::Portable, Form::Jit) => code <= device,
                _ => code <= device && code / 10 == device / 10,
            },
            (Kind::Amd(code), Kind::Amd(device)) => code == SPIRV || amd_targets_agree(code, device),
            _ => false,
        }
    }
}

/// The code must be for the device's processor, and no feature may be on in one and off in the other.
fn amd_targets_agree(code: &str, device: &str) -> bool {
    let (mut code, mut device) = (code.split(':'), device.split(':'));
    let clash = |a: &str, b: &str| a != b && a.trim_end_matches(['+', '-']) == b.trim_end_matches(['+', '-']);
    let (built_for, processor) = (code.next().unwrap_or_default(), device.next().unwrap_or_default());
    let covers = |&(name, members): &(&str, &[&str])| name == built_for && members.contains(&processor);
    (built_for == processor || AMD_GENERIC_TARGETS.iter().any(covers))
        && !code.any(|a| device.clone().any(|b| clash(a, b)))
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bad = || Error::BadArch(text.chars().take(80).collect());
        let name = text.trim().to_ascii_lowercase();
        if let Some(number) = name.strip_prefix("sm") {
            let number = number.trim_start_matches('_');
            let (number, scope) = match (number.strip_suffix('a'), number.strip_suffix('f')) {
                (Some(number), _) => (number, Scope::Exact),
                (_, Some(number)) => (number, Scope::Family),
                _ => (number, Scope::Portable),
            };
            return Ok(Self::sm(number.parse().map_err(|_| bad())?, scope));
        }
        let plain = |c: char| c.is_ascii_alphanumeric() || ":+-".contains(c);
        if (name.starts_with("gfx") || name == SPIRV) && name.len() <= 64 && name.chars().all(plain) {
            return Ok(Self(Kind::Amd(name)));
        }
        Err(bad())
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Sm(number, Scope::Portable) => write!(f, "sm_{number}"),
            Kind::Sm(number, Scope::Family) => write!(f, "sm_{number}f"),
            Kind::Sm(number, Scope::Exact) => write!(f, "sm_{number}a"),
            Kind::Amd(name) => f.write_str(name),
        }
    }
}

impl serde::Serialize for Arch {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Arch {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
