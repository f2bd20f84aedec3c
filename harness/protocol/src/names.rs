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
        Self::with_guess(what, given, valid, |valid| nearest(given, valid.iter().copied()))
    }

    /// The same for the name of a function, which is only taken for another of its own library.
    pub fn of_call<'a>(given: &str, valid: impl IntoIterator<Item = &'a str>) -> Self {
        Self::with_guess("call", given, valid, |valid| nearest_function(given, valid))
    }

    fn with_guess<'a>(
        what: &'static str,
        given: &str,
        valid: impl IntoIterator<Item = &'a str>,
        guess: impl FnOnce(&[&'a str]) -> Option<&'a str>,
    ) -> Self {
        const MOST_LISTED: usize = 48;
        let mut seen = std::collections::BTreeSet::new();
        let valid: Vec<&str> = valid.into_iter().filter(|name| seen.insert(*name)).collect();
        let hint = match guess(&valid) {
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

/// The function that `given` most likely stands for. Libraries use the same verbs, and all functions of one library
/// start alike, so the prefix and the rest must each be close.
fn nearest_function<'a>(given: &str, functions: &[&'a str]) -> Option<&'a str> {
    let lower = given.to_lowercase();
    let has_more_words = |name: &&str| {
        let name = name.to_lowercase();
        name == lower
            || lower.contains('_') && adds_suffix(&name, &lower)
            || name.ends_with(&format!("_{lower}"))
    };
    let is_typo = |name: &&str| {
        let ((prefix, rest), (given_prefix, given_rest)) = (split_prefix(name), split_prefix(given));
        strsim::osa_distance(&name.to_lowercase(), &lower) <= 1
            || strsim::osa_distance(&prefix, &given_prefix) <= 1 && nearest(&given_rest, [&*rest]).is_some()
    };
    let names = functions.iter().copied();
    names
        .clone()
        .filter(has_more_words)
        .min_by_key(|name| name.len())
        .or_else(|| nearest(given, names.filter(is_typo)))
}

/// Splits a function's name after its first word, as in `lib_send` and `libSend`. Both parts are in lower case.
fn split_prefix(name: &str) -> (String, String) {
    let ends_word =
        |pair: &[u8]| pair[1] == b'_' || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    let (prefix, rest) = name.split_at(name.as_bytes().windows(2).position(ends_word).map_or(0, |it| it + 1));
    (prefix.to_lowercase(), rest.trim_start_matches('_').to_lowercase())
}

fn adds_suffix(longer: &str, name: &str) -> bool {
    longer.strip_prefix(name).is_some_and(|suffix| suffix.starts_with('_'))
}

/// Why a user who declares one name may mean another symbol. The likeliest comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resemblance {
    /// It is what a C++ compiler makes of the name.
    Mangled,
    /// It is what a Fortran compiler makes of the name, outside a module or in one.
    Fortran,
    /// It has a suffix of this length, as the function behind a header's macro or inline wrapper often does.
    Longer(usize),
    /// So many letters differ.
    Typo(usize),
}

impl Resemblance {
    /// `None` if `symbol` is nothing like `name`.
    pub fn of(symbol: &str, name: &str) -> Option<Self> {
        // This is asked for every symbol of every library, so the cheap questions come first.
        if let Some(compiled) = Self::of_compiled(symbol, name) {
            return Some(compiled);
        }
        if name.contains('_') && adds_suffix(symbol, name) {
            return Some(Self::Longer(symbol.len() - name.len()));
        }
        // Among the thousands of symbols in a process, some are two letters away from any short name.
        let most = (name.len() / 5).min(3);
        let distance = || strsim::osa_distance(&symbol.to_lowercase(), &name.to_lowercase());
        (symbol.len().abs_diff(name.len()) <= most).then(distance).filter(|it| *it <= most).map(Self::Typo)
    }

    /// `None` unless `symbol` is what a C++ or Fortran compiler makes of `name`.
    pub fn of_compiled(symbol: &str, name: &str) -> Option<Self> {
        if symbol.starts_with("_Z") && !name.starts_with("_Z") {
            let (before, _) = symbol.split_once(name)?;
            return before.ends_with(&name.len().to_string()).then_some(Self::Mangled);
        }
        let in_fortran = symbol.rsplit_once("_MOD_").map(|it| it.1).or(symbol.strip_suffix('_'));
        in_fortran.is_some_and(|it| it.eq_ignore_ascii_case(name)).then_some(Self::Fortran)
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

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("ucp_init", Some("ucp_init_version"))]
    #[case("mpi_init", Some("MPI_Init"))]
    #[case("MIP_Init", Some("MPI_Init"))]
    #[case("MPIInit", Some("MPI_Init"))]
    #[case("MPI_Recieve", Some("MPI_Recv"))]
    #[case("Recv", Some("MPI_Recv"))]
    #[case("ncclAlreduce", Some("ncclAllReduce"))]
    #[case("my_init", None)]
    #[case("gloo_recv", None)]
    #[case("MPI_Foo", None)]
    fn a_call_is_only_taken_for_one_of_its_library(#[case] given: &str, #[case] meant: Option<&str>) {
        let calls =
            ["MPI_Init_thread", "MPI_Init", "MPI_Put", "MPI_Recv", "ncclAllReduce", "ucp_init_version"];
        assert_eq!(nearest_function(given, &calls), meant);
    }

    #[rstest]
    #[case("ucp_init_version", "ucp_init", Some(Resemblance::Longer(8)))]
    #[case("my_allreduce", "my_alreduce", Some(Resemblance::Typo(1)))]
    #[case("ucs_exit", "ucp_init", None)]
    #[case("init_module", "init", None)]
    #[case("sub", "sum", None)]
    fn a_symbol_resembles_a_name(#[case] symbol: &str, #[case] name: &str, #[case] how: Option<Resemblance>) {
        assert_eq!(Resemblance::of(symbol, name), how);
    }
}
