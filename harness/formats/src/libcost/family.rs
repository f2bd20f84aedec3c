//! Groups the instances of one template under one name.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

const MAX_NAME_BYTES: usize = 256;

/// The family of a function: its template and, where the first argument is a template too, that
/// one, because libraries such as Thrust launch all their work through one generic kernel.
pub(super) fn of(symbol: &[u8]) -> String {
    let mut name = Prefix(String::new());
    if let Ok(parsed) = Symbol::new(symbol) {
        let options = DemangleOptions::new().no_params().no_return_type();
        // An error means that the prefix is full, or leaves what could be demangled.
        let _ = parsed.structured_demangle(&mut name, &options);
    }
    if name.0.is_empty() {
        return String::from_utf8_lossy(&symbol[..symbol.len().min(MAX_NAME_BYTES)]).into_owned();
    }
    let Some((outer, arguments)) = name.0.split_once('<') else {
        return name.0;
    };
    match arguments.split_once('<') {
        Some((inner, _)) if !inner.contains([',', '>']) => format!("{outer}<{inner}<...>>"),
        _ => format!("{outer}<...>"),
    }
}

/// Stops the demangler early: a short symbol can expand exponentially.
struct Prefix(String);

impl fmt::Write for Prefix {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for c in text.chars() {
            if self.0.len() >= MAX_NAME_BYTES {
                return Err(fmt::Error);
            }
            self.0.push(c);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("plain_c_kernel", "plain_c_kernel")]
    #[case("_Z4fillPfi", "fill")]
    #[case("_ZN3cub6reduceIfLi4EEEvPT_", "cub::reduce<...>")]
    #[case("_Z5agentI4eachIfEiEvv", "agent<each<...>>")]
    #[case("_Z5agentIi4eachIfEEvv", "agent<...>")]
    fn names_the_family(#[case] symbol: &str, #[case] family: &str) {
        assert_eq!(super::of(symbol.as_bytes()), family);
    }
}
