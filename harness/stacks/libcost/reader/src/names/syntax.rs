//! Reads demangled C++ as a tree of names. It skips whatever is not a name, and never fails.

/// Deeper template arguments are not read, which bounds the recursion.
const MAX_DEPTH: usize = 128;

/// A qualified name, such as `a::b<c>::d`. An argument that is a value has no segments.
#[derive(Debug, Default)]
pub(super) struct Name<'a> {
    pub segments: Vec<Segment<'a>>,
    /// Whether a `*` or `&` follows.
    pub is_pointed_to: bool,
}

#[derive(Debug)]
pub(super) struct Segment<'a> {
    pub identifier: &'a str,
    pub arguments: Option<Vec<Name<'a>>>,
    /// Whether it has parameters, as the function around a lambda does.
    is_function: bool,
}

impl Name<'_> {
    pub fn is_template(&self) -> bool {
        self.segments.last().is_some_and(|last| last.arguments.is_some())
    }

    /// `a::b<...>::d` for `a::b<c>::d(int)`.
    pub fn without_arguments(&self) -> String {
        let text =
            |it: &Segment<'_>| [it.identifier, if it.arguments.is_some() { "<...>" } else { "" }].concat();
        Vec::from_iter(self.segments.iter().map(text)).join("::")
    }

    /// The scopes before the first template or function. A symbol does not tell a plain class from a
    /// namespace, unless an operator follows it.
    pub fn namespace(&self) -> Option<String> {
        let scopes = self.segments.windows(2).take_while(|pair| {
            pair[0].arguments.is_none() && !pair[0].is_function && !is_operator(pair[1].identifier)
        });
        let scopes: Vec<_> = scopes.map(|pair| pair[0].identifier).collect();
        (!scopes.is_empty()).then(|| scopes.join("::"))
    }
}

/// The name at the start of `text`, and its length without the parameters at its end.
pub(super) fn parse(text: &str) -> Option<(Name<'_>, usize)> {
    let mut parser = Parser { rest: text, depth: 0 };
    let (name, after) = parser.name();
    name.segments
        .first()
        .is_some_and(|first| !first.identifier.is_empty())
        .then_some((name, text.len() - after))
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

fn is_operator(identifier: &str) -> bool {
    identifier.strip_prefix("operator").is_some_and(|rest| !rest.starts_with(is_word))
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// Also returns how much text was left before the last segment's parameters.
    fn name(&mut self) -> (Name<'a>, usize) {
        let mut name = Name::default();
        loop {
            let identifier = self.identifier();
            let arguments = (self.eat("<") || self.eat(" <")).then(|| self.arguments());
            let before_parameters = self.rest.len();
            let is_function = self.rest.starts_with('(');
            if is_function {
                self.skip_group('(', ')');
            }
            while [" const", " volatile", " restrict"].iter().any(|qualifier| self.eat(qualifier)) {}
            name.segments.push(Segment { identifier, arguments, is_function });
            if !(self.eat("::") || self.eat(" &::") || self.eat(" &&::")) {
                name.is_pointed_to = self.rest.starts_with(['*', '&']) || self.rest.starts_with(" (*");
                return (name, before_parameters);
            }
        }
    }

    fn identifier(&mut self) -> &'a str {
        let start = self.rest;
        if start.starts_with('{') {
            // The number in `{lambda(int)#2}` changes whenever another lambda is added before it.
            self.skip_group('{', '}');
            return if start.starts_with("{lambda") { "lambda" } else { "unnamed" };
        }
        self.rest = start.trim_start_matches('~').trim_start_matches(is_word);
        if &start[..start.len() - self.rest.len()] == "operator" && !self.eat("()") && !self.eat("[]") {
            self.rest = self.rest.trim_start_matches(|c| "+-*/%^&|~!=<>,".contains(c));
        }
        &start[..start.len() - self.rest.len()]
    }

    /// Reads up to and with the `>` that closes the list.
    fn arguments(&mut self) -> Vec<Name<'a>> {
        let mut arguments = Vec::new();
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            self.rest = "";
        }
        while let Some(next) = self.rest.chars().next() {
            match next {
                // The address of a function, as in `&(f(int))`.
                '&' if self.eat("&(") => {}
                '(' => {
                    self.skip_group('(', ')');
                    arguments.push(Name::default());
                }
                '0'..='9' => {
                    self.rest = self.rest.trim_start_matches(is_word);
                    arguments.push(Name::default());
                }
                _ if is_word(next) || next == '{' => arguments.push(self.name().0),
                '>' if self.eat(">") => break,
                _ => self.rest = &self.rest[next.len_utf8()..],
            }
        }
        self.depth -= 1;
        arguments
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn skip_group(&mut self, open: char, close: char) {
        let mut depth = 0_usize;
        let end = self.rest.match_indices([open, close]).find(|(_, bracket)| {
            depth = if bracket.starts_with(open) { depth + 1 } else { depth - 1 };
            depth == 0
        });
        self.rest = end.map_or("", |(at, _)| &self.rest[at + 1..]);
    }
}
