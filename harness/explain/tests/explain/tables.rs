//! The stacks' tables, against the lines in their folders.

use std::fs;
use std::path::Path;

use rankle_explain::{Logs, Tables};
use rankle_toolchain::stack::Stack;

use crate::explain;

/// The expected cause and the log of each row in the stack's `log_lines.tsv`.
fn examples(stack: &Stack) -> Vec<(String, String)> {
    let file =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../stacks").join(&stack.name).join("log_lines.tsv");
    let text = fs::read_to_string(file).unwrap_or_default();
    let rows = text.lines().filter(|line| !line.starts_with('#')).map(|line| line.split_once('\t').unwrap());
    rows.map(|(cause, log)| (cause.to_owned(), log.replace(r"\n", "\n"))).collect()
}

#[test]
fn each_line_gives_its_cause_and_each_entry_has_a_line() {
    let mut wrong = Vec::new();
    for stack in Stack::built_in() {
        let mut untested = Vec::from_iter(&stack.causes);
        for (expected, log) in examples(stack) {
            let first = explain(&[&log]).causes.into_iter().next();
            let name = first.as_ref().map_or("none", |it| &it.cause);
            if name != expected {
                wrong.push(format!("{name} and not {expected} for {log}"));
            }
            untested.retain(|entry| first.as_ref().is_none_or(|it| it.remedy != entry.remedy));
        }
        wrong.extend(untested.iter().map(|entry| format!("no line for {} of {}", entry.name, stack.name)));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// One short phrase would slow the search for all.
#[test]
fn each_phrase_has_15_bytes_in_a_row() {
    let phrases = Stack::built_in().iter().flat_map(|stack| &stack.causes).flat_map(|cause| &cause.phrases);
    let short = Vec::from_iter(phrases.filter(|phrase| phrase.split('*').all(|piece| piece.len() < 15)));
    assert!(short.is_empty(), "{short:?}");
}

#[test]
fn only_with_names_causes_that_exist() {
    let causes = || Stack::built_in().iter().flat_map(|stack| &stack.causes);
    for name in causes().flat_map(|cause| &cause.only_with) {
        assert!(causes().any(|cause| cause.name == *name && cause.only_with.is_empty()), "{name}");
    }
}

#[test]
fn a_users_stack_has_short_phrases_marks_and_error_lines() {
    let toml = "name = 'mine'\nharmless_marks = ['mine: note']\nerror_lines = ['^mine: \\p{Han}']\n\
        [[causes]]\nname = 'full'\nphrases = ['ring * overflows']\nremedy = 'Enlarge it.'";
    let stack = Stack::from_toml(toml).unwrap();
    let tables = Tables::new(Stack::built_in().iter().chain([&stack]));
    let explain = |log: &str| {
        let mut logs = Logs::new(&tables).with_error_line();
        logs.add("log", log.as_bytes()).unwrap();
        logs.explain()
    };
    let long = format!("mine: note: ring 1 overflows\nring 2 overflows\n{}", "step\n".repeat(20_000));
    assert_eq!(explain(&long).causes[0].to_string(), "full (mine), at log:2");
    assert_eq!(explain("ok\nmine: 错误\n").error.unwrap().line, 2);
}

#[test]
fn a_phrase_that_would_fit_any_log_is_refused_at_its_line() {
    let mistake =
        Stack::from_toml("[[causes]]\nname = 'a'\nremedy = 'b'\nphrases = ['an * error']").unwrap_err();
    assert!(
        mistake.to_string().starts_with(r#"line 4: the phrase "an * error" needs 8 characters"#),
        "{mistake}"
    );
}
