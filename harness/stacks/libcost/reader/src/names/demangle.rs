//! Turns a C++ symbol into text that is the same from one build to the next.

use std::fmt;
use std::sync::LazyLock;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use regex::Regex;

/// The demangler's own limit, 96, is too low for a lambda inside an iterator inside a lambda.
const MAX_DEPTH: u32 = 512;
const MAX_TEXT_BYTES: usize = 1 << 16;

/// Removes the scopes and tags that name a file's hash, a library's version or an ABI, and not the code.
pub fn without_noise(text: &str) -> String {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x-u)
        \(anonymous\ namespace\):: | \b(?:_INTERNAL_|_GLOBAL__N_)\w*::
        | \b(?:CUB|THRUST|HIPCUB|ROCPRIM)_\w+_NS:: | \b_(?:V|RMM)_[0-9]\w*::
        | \b__(?:[0-9]+|cxx11|version_bump\w*):: | \[abi:\w+\]";
        Regex::new(pattern).expect("the pattern is valid")
    });
    NOISE.replace_all(text, "").into_owned()
}

/// The C++ symbol inside what a device compiler made of it.
fn mangled_part(symbol: &str) -> Option<&str> {
    // A device function that belongs to one kernel is `$kernel$function`.
    let own = if symbol.starts_with('$') { symbol.rsplit('$').next()? } else { symbol };
    // A static function in relocatable code is `__nv_static_27__hash_file_cu_hash__Z...`.
    let own = if own.starts_with("__nv_static_") { &own[own.find("__Z")? + 1..] } else { own };
    // Clones and HIP's static kernels have a suffix, such as `.intern.3f2a`.
    own.split(['.', '$']).next().filter(|own| own.starts_with("_Z"))
}

/// The name and parameters, without the return type. `None` if the demangler does not know the symbol.
pub(super) fn whole(symbol: &str) -> Option<String> {
    let mangled = mangled_part(symbol)?.as_bytes();
    let parsed =
        Symbol::new_with_options(mangled, &ParseOptions::default().recursion_limit(MAX_DEPTH)).ok()?;
    let mut text = Bounded(String::new());
    let options = DemangleOptions::new().no_return_type().recursion_limit(MAX_DEPTH);
    parsed.structured_demangle(&mut text, &options).ok()?;
    Some(without_noise(&text.0))
}

/// Stops the demangler early: a short symbol can expand exponentially.
struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_TEXT_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

/// For a symbol that [`whole`] cannot read: its own name, and as its arguments the other names that
/// it spells out in full. That is enough to find its family.
pub(super) fn outline(symbol: &str) -> Option<String> {
    // Literals, array bounds and references to earlier parts have digits that are not lengths.
    static NOT_A_NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:L[a-z]n?[0-9a-f]+E|[STA][0-9A-Z]*_|St|(?s:.))").expect("the pattern is valid")
    });
    let mut rest = mangled_part(symbol)?["_Z".len()..].trim_start_matches(['Z', 'N', 'K', 'L']);
    let own = take_path(&mut rest)?;
    if !rest.starts_with('I') {
        return Some(without_noise(&own));
    }
    let mut arguments = Vec::new();
    while let Some(token) = NOT_A_NAME.find(rest) {
        rest = &rest[token.end()..];
        // What follows a reference to an earlier part lacks its namespace.
        let is_whole = !token.as_str().starts_with('S');
        arguments.extend(take_path(&mut rest).filter(|_| is_whole));
    }
    Some(without_noise(&format!("{own}<{}>", arguments.join(", "))))
}

/// Reads `3cub6detail` as `cub::detail`.
fn take_path(rest: &mut &str) -> Option<String> {
    let mut path = Vec::new();
    loop {
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let length = rest[..rest.len() - after.len()].parse().ok().filter(|&length| length > 0);
        let Some((identifier, after)) = length.and_then(|length| after.split_at_checked(length)) else {
            return (!path.is_empty()).then(|| path.join("::"));
        };
        path.push(identifier);
        *rest = after;
    }
}
