//! Shows control characters and bidirectional marks by their names, as an editor does.

use maud::{Markup, PreEscaped, html};
use rankle_text::output::printable;

const ASCII_NAMES: [&str; 32] = [
    "NUL", "SOH", "STX", "ETX", "EOT", "ENQ", "ACK", "BEL", "BS", "TAB", "LF", "VT", "FF", "CR", "SO", "SI",
    "DLE", "DC1", "DC2", "DC3", "DC4", "NAK", "SYN", "ETB", "CAN", "EM", "SUB", "ESC", "FS", "GS", "RS",
    "US",
];

/// Replaces each unprintable character in `markup`, or each run of the same one, with a label.
pub fn named(markup: &Markup) -> Markup {
    let mut shown = String::with_capacity(markup.0.len());
    let (mut characters, mut is_in_tag) = (markup.0.chars().peekable(), false);
    while let Some(character) = characters.next() {
        // Text is escaped by now, so each angle bracket is the edge of a tag.
        is_in_tag = character == '<' || is_in_tag && character != '>';
        match escape(character) {
            None => shown.push(character),
            Some(escape) if is_in_tag => shown += &escape,
            Some(_) => {
                let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&character)).count();
                shown += &label(character, count).0;
            }
        }
    }
    PreEscaped(shown)
}

/// Returns the escape that a terminal is shown for `character`, or `None` if it is printable.
fn escape(character: char) -> Option<String> {
    if matches!(character, ' '..='~') {
        return None;
    }
    let plain = character.to_string();
    Some(printable(&plain)).filter(|shown| *shown != plain)
}

fn label(character: char, count: usize) -> Markup {
    let code = format!("U+{:04X}", u32::from(character));
    let name = ASCII_NAMES.get(character as usize).copied().unwrap_or(&code);
    html! { abbr title={ "The unprintable character " (code) } { (name) @if count > 1 { "×" (count) } } }
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_gets_labels_and_attributes_get_escapes() {
        let shown = super::named(&maud::html! { p title="a>\0" { "<é\0\0\0b\u{202e}" } }).0;
        let label = |code, name| format!("<abbr title=\"The unprintable character {code}\">{name}</abbr>");
        let (nul, reorder) = (label("U+0000", "NUL×3"), label("U+202E", "U+202E"));
        assert_eq!(shown, format!("<p title=\"a&gt;\\u{{0}}\">&lt;é{nul}b{reorder}</p>"));
    }
}
