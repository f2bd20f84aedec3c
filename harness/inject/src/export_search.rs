//! Whether a loaded library exports the calls that the user has declared, and if not, what it has that is like them.
//!
//! A library may be opened at any time, and by any process of a rank. So each process records what it finds, and only
//! the harness can say that a call was never there.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};

use rankle_protocol::event::Event;
use rankle_protocol::names::Resemblance;

use crate::fork::ProcessLocal;
use crate::objects::{Objects, OpenObject};
use crate::{declared, hooks, observe, resolve};

/// Looks in the objects that are `new` for the calls that have not been found yet.
pub fn search(new: &[OpenObject<'_>], objects: &Objects) {
    static FOUND: ProcessLocal<BTreeSet<&str>> = ProcessLocal::new();
    let requested = declared::interception().into_iter().flat_map(|it| &it.requested).map(String::as_str);
    let exports = |object: &OpenObject<'_>, name: &CStr| {
        object.find(name).is_some_and(|it| objects.is_library_code(it))
    };
    let is_exported =
        |call: &&str| CString::new(*call).is_ok_and(|name| new.iter().any(|it| exports(it, &name)));
    let (found, missing): (Vec<_>, Vec<_>) =
        requested.filter(|call| !FOUND.lock().contains(call)).partition(is_exported);
    if !found.is_empty() {
        FOUND.lock().extend(&found);
        hooks::emit(&Event::Exported { calls: found.into_iter().map(String::from).collect() });
        // A bundle must know of the library that has them.
        hooks::emit(&Event::Libraries { paths: observe::canonical(resolve::loaded_libraries()) });
    }
    for call in missing {
        let candidates = new.iter().flat_map(|object| {
            object.strings().filter_map(move |name| {
                let symbol = name.to_str().ok()?;
                let resemblance = Resemblance::of(symbol, call)?;
                let is_defined_here =
                    object.find(name).is_some_and(|it| object.object.addresses.contains(&(it as usize)));
                (is_defined_here && exports(object, name)).then_some((
                    resemblance,
                    symbol,
                    object.object.file_name(),
                ))
            })
        });
        if let Some((_, symbol, library)) = candidates.min() {
            hooks::emit(&Event::SimilarExport {
                call: call.into(),
                symbol: symbol.into(),
                library: library.into(),
            });
        }
    }
}
