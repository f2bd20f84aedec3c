//! Names that users type: closed sets of words, and the nearest one to a typo.

/// A word that is not in its set.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown {what} {given:?}; {hint}")]
pub struct UnknownName {
    what: &'static str,
    given: String,
    hint: String,
}

impl UnknownName {
    /// Describes `given`, which is none of `valid`.
    pub fn new<'a>(what: &'static str, given: &str, valid: impl IntoIterator<Item = &'a str>) -> Self {
        const MOST_LISTED: usize = 48;
        let mut seen = std::collections::BTreeSet::new();
        let valid: Vec<&str> = valid.into_iter().filter(|name| seen.insert(*name)).collect();
        let hint = match nearest(given, valid.iter().copied()) {
            Some(name) => format!("did you mean {name:?}?"),
            None if valid.len() <= MOST_LISTED => format!("expected one of: {}", valid.join(", ")),
            None => format!("names look like {}", valid[..3].join(", ")),
        };
        Self { what, given: given.to_owned(), hint }
    }
}

/// The candidate that `given` most likely stands for, if any is close.
pub fn nearest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given = given.to_lowercase();
    candidates
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&given, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, name)| name)
}

/// Why a user who declares one name may mean another symbol. The likeliest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resemblance {
    /// It is what a C++ compiler makes of the name.
    Mangled,
    /// It is what a Fortran compiler makes of the name, outside a module or in one.
    Fortran,
    /// So many letters differ.
    Typo(usize),
}

impl Resemblance {
    /// `None` if `symbol` is nothing like `name`.
    pub fn of(symbol: &str, name: &str) -> Option<Self> {
        // This is asked for every symbol of every library, so the cheap questions come first.
        if symbol.starts_with("_Z") && !name.starts_with("_Z") {
            let (before, _) = symbol.split_once(name)?;
            return before.ends_with(&name.len().to_string()).then_some(Self::Mangled);
        }
        let in_fortran = symbol.rsplit_once("_MOD_").map(|it| it.1).or(symbol.strip_suffix('_'));
        if in_fortran.is_some_and(|it| it.eq_ignore_ascii_case(name)) {
            return Some(Self::Fortran);
        }
        let most = name.len().div_ceil(4);
        let distance = || strsim::osa_distance(&symbol.to_lowercase(), &name.to_lowercase());
        (symbol.len().abs_diff(name.len()) <= most).then(distance).filter(|it| *it <= most).map(Self::Typo)
    }
}

/// Declares an enum whose variants are typed, shown and stored as fixed words. It gives them all the same
/// derives, so a crate that uses it depends on `strum` and `serde_with`.
#[macro_export]
macro_rules! named_enum {
    ($(#[$meta:meta])* pub enum $type:ident as $what:literal {
        $($(#[$variant_meta:meta])* $variant:ident = $name:literal,)+
    }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(::strum::Display, ::strum::EnumString, ::strum::IntoStaticStr)]
        #[derive(::serde_with::SerializeDisplay, ::serde_with::DeserializeFromStr)]
        #[strum(parse_err_ty = $crate::names::UnknownName, parse_err_fn = Self::unknown)]
        pub enum $type {
            $(
                $(#[$variant_meta])*
                #[doc = concat!("\n\nWritten `", $name, "`.")]
                #[strum(serialize = $name)]
                $variant,
            )+
        }
        impl $type {
            /// Every value, in order.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The word for this value.
            pub fn name(self) -> &'static str {
                self.into()
            }

            fn unknown(given: &str) -> $crate::names::UnknownName {
                $crate::names::UnknownName::new($what, given, [$($name),+])
            }
        }
    };
}
