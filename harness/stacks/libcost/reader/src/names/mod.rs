//! Gives a function the names under which the views count it.

mod demangle;
mod owner;
mod syntax;

use std::sync::LazyLock;

use regex::bytes::Regex;

pub(super) use demangle::without_noise;
pub(super) use owner::is_in_template_library;
use syntax::Name;

const MAX_GROUP_NAME_BYTES: usize = 512;
const GLOBAL_NAMESPACE: &str = "(global namespace)";

/// The names of one function.
#[derive(Debug)]
pub(super) struct Names {
    /// The whole name, with template arguments or else with parameters.
    pub kernel: String,
    /// The template that it is an instance of, or the user's type that it is charged to.
    pub family: String,
    /// The namespace of the family.
    pub namespace: String,
    /// The template of a library such as CUB, if the function was charged to a type in its arguments.
    pub via: Option<String>,
}

pub(super) fn of(symbol: &[u8]) -> Names {
    let symbol = String::from_utf8_lossy(symbol);
    let demangled = demangle::whole(&symbol);
    let outline = demangled.is_none().then(|| demangle::outline(&symbol)).flatten();
    let Some((name, length)) = demangled.as_ref().or(outline.as_ref()).and_then(|text| syntax::parse(text))
    else {
        let family = shortened(symbol.to_string());
        return Names { kernel: symbol.into_owned(), family, namespace: GLOBAL_NAMESPACE.into(), via: None };
    };
    let (family, charged, via) = match owner::of(&name) {
        Some(owner) => (owner.without_arguments(), owner, Some(shortened(template_name(&name)))),
        None => (template_name(&name), &name, None),
    };
    let namespace = charged.namespace().map_or(GLOBAL_NAMESPACE.into(), shortened);
    let kernel = match &demangled {
        // A template's parameters mostly repeat its arguments.
        Some(text) if name.is_template() => text[..length].to_owned(),
        Some(text) => text.clone(),
        // Only the symbol tells such instances apart.
        None => format!("{} [{symbol}]", name.without_arguments()),
    };
    Names { kernel, family: shortened(family), namespace, via }
}

/// Returns a template's name. A first argument that is a template from the same library is included, because some
/// libraries launch all their work through one generic kernel.
fn template_name(name: &Name<'_>) -> String {
    let outer = name.without_arguments();
    let first = name.segments.last().and_then(|last| last.arguments.as_ref()?.first());
    let inner = first.filter(|first| {
        first.segments.iter().any(|segment| segment.arguments.is_some())
            && owner::is_users(first) == owner::is_users(name)
            && !owner::is_policy(first)
    });
    match (outer.strip_suffix("...>"), inner) {
        (Some(start), Some(inner)) => format!("{start}{}>", inner.without_arguments()),
        _ => outer,
    }
}

fn shortened(mut name: String) -> String {
    if name.len() > MAX_GROUP_NAME_BYTES {
        name.truncate((0..=MAX_GROUP_NAME_BYTES).rfind(|&at| name.is_char_boundary(at)).unwrap_or(0));
    }
    name
}

/// The source file that the names in `text` come from, if that is exactly one. nvcc puts what is
/// private to `sort.cu` into a namespace such as `_INTERNAL_0d70ac7d_7_sort_cu_4a5378c3`.
pub(super) fn source_file(text: &[u8]) -> Option<String> {
    static PRIVATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)(?:_INTERNAL|_GLOBAL__N_)_[0-9a-f]{8}_").expect("the pattern is valid")
    });
    let mut files = PRIVATE.find_iter(text).filter_map(|found| {
        let rest = &text[found.end()..];
        let digits = rest.iter().take(3).take_while(|byte| byte.is_ascii_digit()).count();
        let length = str::from_utf8(&rest[..digits]).ok()?.parse().ok()?;
        rest.get(digits + 1..)?.get(..length)
    });
    let first = files.next()?;
    let (stem, extension) = str::from_utf8(first).ok()?.rsplit_once('_')?;
    files.all(|file| file == first).then(|| format!("{stem}.{extension}"))
}
