//! What surrounds the content of every page: the content security policy, the style sheet and the script.

use base64::Engine;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use rankle_text::output::printable;
use sha2::{Digest, Sha256};

use super::unprintable;

const STYLE: &str = include_str!("page.css");
/// The parts share one scope, and only the last runs anything.
const SCRIPT: &str = concat!(
    include_str!("script/address.js"),
    include_str!("script/filter.js"),
    include_str!("script/grid.js"),
    include_str!("script/panel.js"),
    include_str!("script/words.js"),
    include_str!("script/start.js"),
);

/// Whether a file that begins with `start` is a page that some release of rankle wrote.
pub fn is_report(start: &str) -> bool {
    start.starts_with("<!DOCTYPE html><html lang=\"en\"><head>") && start.contains(" · rankle</title><style>")
}

/// A whole page. `body` has a `main` element, and after it any panels.
pub(crate) fn page(title: &str, body: &Markup) -> String {
    let hash = |text: &str| base64::engine::general_purpose::STANDARD.encode(Sha256::digest(text));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; base-uri 'none'; form-action 'none'",
        hash(STYLE),
        hash(SCRIPT)
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="referrer" content="no-referrer";
                title { (printable(title)) " · rankle" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                (unprintable::named(body))
                script type="module" { (PreEscaped(SCRIPT)) }
            }
        }
    };
    page.into_string()
}
