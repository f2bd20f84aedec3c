//! An expectation, with its regular expressions spelled out as the text that they look for.

use maud::{Markup, html};
use regex_syntax::ast::{self, AssertionKind, Ast, ClassPerlKind, RepetitionKind};

/// The words after which an expectation quotes a pattern.
const OPENINGS: [&str; 3] = ["log line /", "a finding /", "with a line /"];
/// The text that can follow a pattern. A pattern may contain slashes, so a slash alone does not end it.
const CLOSINGS: [&str; 2] = ["/, ", "/ on rank "];

/// Renders an expectation. If any pattern has special syntax, the original sentence is kept in a folded element.
pub fn render(expected: &str) -> Markup {
    let (mut rest, mut parts, mut has_syntax) = (expected, Vec::new(), false);
    while let Some((before, pattern, after)) = split_at_pattern(rest) {
        let tree = ast::parse::Parser::new().parse(pattern).ok();
        has_syntax |= pattern.contains(|it| "\\.+*?()|[]{}^$".contains(it));
        parts.push(html! {
            (before)
            code.pattern { @match &tree { Some(tree) => (spelled_out(tree, pattern)), None => (pattern) } }
        });
        rest = after;
    }
    html! {
        @for part in parts { (part) }
        (rest)
        @if has_syntax { details.more { summary { "As regular expressions" } code { (expected) } } }
    }
}

/// Splits `text` into what precedes the first pattern, the pattern without its slashes, and the rest.
fn split_at_pattern(text: &str) -> Option<(&str, &str, &str)> {
    let start = OPENINGS.iter().filter_map(|words| Some(text.find(words)? + words.len())).min()?;
    let (before, rest) = (&text[..start - 1], &text[start..]);
    let end = CLOSINGS.iter().filter_map(|words| rest.find(words)).min();
    let end = end.or_else(|| rest.strip_suffix('/').map(str::len))?;
    Some((before, &rest[..end], &rest[end + 1..]))
}

/// Renders literal text as it is, and other syntax in a `var` element, in words where possible.
fn spelled_out(tree: &Ast, pattern: &str) -> Markup {
    let part = |tree: &Ast| spelled_out(tree, pattern);
    let written = &pattern[tree.span().start.offset..tree.span().end.offset];
    match tree {
        Ast::Literal(literal) => html! { (literal.c) },
        Ast::Concat(concat) => html! { @for tree in &concat.asts { (part(tree)) } },
        Ast::Group(group) if group.flags().is_none_or(|flags| flags.items.is_empty()) => {
            html! { span.group { (part(&group.ast)) } }
        }
        Ast::Alternation(choice) => html! {
            @for (place, tree) in choice.asts.iter().enumerate() { @if place > 0 { var { "or" } } (part(tree)) }
        },
        Ast::Repetition(it) if it.op.kind == RepetitionKind::ZeroOrOne => html! {
            span.group { var { "maybe" } @if written == " ?" { var { "a space" } } @else { (part(&it.ast)) } }
        },
        _ => html! { var { (in_words(tree).unwrap_or(written)) } },
    }
}

fn in_words(tree: &Ast) -> Option<&'static str> {
    let class = |tree: &Ast| match tree {
        Ast::Dot(_) => Some(["any character", "some text", "anything"]),
        Ast::ClassPerl(class) if !class.negated => Some(match class.kind {
            ClassPerlKind::Digit => ["a digit", "a number", "maybe a number"],
            ClassPerlKind::Space => ["a space", "spaces", "maybe spaces"],
            ClassPerlKind::Word => ["a letter or digit", "a word", "maybe a word"],
        }),
        _ => None,
    };
    match tree {
        Ast::Assertion(it) if it.kind == AssertionKind::StartLine => Some("at the start"),
        Ast::Assertion(it) if it.kind == AssertionKind::EndLine => Some("at the end"),
        Ast::Assertion(it) if it.kind == AssertionKind::WordBoundary => Some("edge of a word"),
        Ast::Repetition(it) if it.op.kind == RepetitionKind::OneOrMore => {
            class(&it.ast).map(|[_, some, _]| some)
        }
        Ast::Repetition(it) if it.op.kind == RepetitionKind::ZeroOrMore => {
            class(&it.ast).map(|[.., any]| any)
        }
        _ => class(tree).map(|[one, ..]| one),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("hang, a wait in MPI_Recv with tag=8 on rank 1", "hang, a wait in MPI_Recv with tag=8 on rank 1")]
    #[case("leak, no log line //dev/shm/x/ on rank 1", "leak, no log line “/dev/shm/x” on rank 1")]
    #[case(
        r"hang, a finding /^in MPI_Recv\(.*tag=\d+\)/",
        "hang, a finding “‹at the start›in MPI_Recv(‹anything›tag=‹a number›)”"
    )]
    #[case(
        "hang, a log line /(readv|writev) failed ?:/, a finding /x/",
        "hang, a log line “[readv‹or›writev] failed[‹maybe›‹a space›]:”, a finding “x”"
    )]
    #[case(r"a wait with a line /(?i)<b>[01]{2}\D/", r"a wait with a line “‹(?i)›&lt;b&gt;‹[01]{2}›‹\D›”")]
    #[case("a log line /(é/", "a log line “(é”")]
    #[case("a log line /", "a log line /")]
    fn patterns_are_spelled_out(#[case] expected: &str, #[case] shown: &str) {
        let markup = super::render(expected).0;
        let signs = [
            ("<code class=\"pattern\">", "“"),
            ("</code>", "”"),
            ("<var>", "‹"),
            ("</var>", "›"),
            ("<span class=\"group\">", "["),
            ("</span>", "]"),
        ];
        let sentence = markup.split("<details").next().unwrap().to_owned();
        assert_eq!(signs.iter().fold(sentence, |text, (tag, sign)| text.replace(tag, sign)), shown);
    }
}
