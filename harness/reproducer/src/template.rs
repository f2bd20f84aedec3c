//! Fills in a script or a C file.
//!
//! The lines between `#if NAME...` and `#end` stay if any of those conditions holds, and those after an `#else` if
//! none does. `!NAME` is the opposite of `NAME`. In C, these lines start with `//#`. `@name@` stands for a text.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

static SLOT: LazyLock<Regex> = LazyLock::new(|| Regex::new("@([a-z_]+)@").expect("the pattern is valid"));

#[derive(Default)]
pub struct Values {
    conditions: BTreeMap<&'static str, bool>,
    texts: BTreeMap<&'static str, String>,
}

impl Values {
    pub fn when(&mut self, name: &'static str, holds: bool) {
        self.conditions.insert(name, holds);
    }

    pub fn text(&mut self, name: &'static str, text: impl ToString) {
        self.texts.insert(name, text.to_string());
    }

    /// A slot that has its line to itself. Each of `lines` is indented by `depth` levels.
    pub fn lines(&mut self, name: &'static str, depth: usize, lines: impl IntoIterator<Item = String>) {
        let indented = lines.into_iter().map(|line| "    ".repeat(depth) + &line);
        self.text(name, Vec::from_iter(indented).join("\n"));
    }

    /// Fills in `template`, whose directives start with `mark`. What is filled in is never read as a template.
    pub fn fill(&self, template: &str, mark: &str) -> String {
        let holds = |name: &str| match name.strip_prefix('!') {
            Some(name) => !self.conditions[name],
            None => self.conditions[name],
        };
        let (mut filled, mut open) = (String::new(), Vec::new());
        for line in template.lines() {
            match line.strip_prefix(mark).map(|rest| rest.split_once(' ').unwrap_or((rest, ""))) {
                Some(("if", names)) => open.push(names.split(' ').any(holds)),
                Some(("else", "")) => open.last_mut().into_iter().for_each(|is_kept| *is_kept = !*is_kept),
                Some(("end", "")) => _ = open.pop(),
                _ if open.contains(&false) => {}
                _ => {
                    let text = SLOT.replace_all(line, |slot: &Captures| &self.texts[&slot[1]]);
                    if line.is_empty() || !text.is_empty() {
                        filled.extend([&*text, "\n"]);
                    }
                }
            }
        }
        filled
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_chosen_lines_stay_and_texts_are_not_read_again() {
        let mut values = Values::default();
        values.when("yes", true);
        values.when("no", false);
        values.text("name", "@name@\n#if no");
        values.lines("none", 1, []);
        let template = "#if no yes\na @name@\n#if !yes\nb\n#else\nc\n#end\n#else\nd\n#end\n@none@\n\n# e";
        assert_eq!(values.fill(template, "#"), "a @name@\n#if no\nc\n\n# e\n");
    }
}
