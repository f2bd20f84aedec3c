//! The outline of a module: where each function and variable is. Bodies are not read.

use std::collections::HashMap;
use std::ops::Range;

use rankle_kernels::Result;

use super::{Declaration, Tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Only this module sees it.
    Private,
    /// Other modules can use it.
    Public,
    /// Another module defines it.
    External,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub linkage: Linkage,
    pub is_function: bool,
    /// Its text, from after the linkage.
    range: Range<usize>,
}

/// A declaration at the top of a module, read as far as its name.
pub struct Head<'a> {
    pub name: &'a str,
    pub linkage: Linkage,
    is_function: bool,
    start: usize,
}

impl<'a> Head<'a> {
    pub fn parse(tokens: &mut Tokens<'a>) -> Result<Self> {
        let linkage = match tokens.peek() {
            ".visible" | ".weak" | ".common" => Linkage::Public,
            ".extern" => Linkage::External,
            _ => Linkage::Private,
        };
        if linkage != Linkage::Private {
            tokens.take();
        }
        let start = tokens.offset();
        let is_function = tokens.eat(".func") || tokens.eat(".entry");
        if is_function && tokens.peek() == "(" {
            tokens.skip_past(b')');
        }
        let name = if is_function { tokens.name()? } else { Declaration::parse(tokens)?.name };
        Ok(Self { name, linkage, is_function, start })
    }
}

#[derive(Debug)]
pub struct Module {
    text: String,
    items: HashMap<String, Item>,
}

impl Module {
    pub fn parse(text: String) -> Result<Self> {
        let mut items = HashMap::new();
        let mut tokens = Tokens::new(&text);
        loop {
            match tokens.peek() {
                "" => break,
                ".version" | ".target" | ".address_size" | ".file" | ".pragma" => {
                    tokens.take();
                    while !tokens.peek().is_empty() && !tokens.peek().starts_with('.') {
                        tokens.take();
                    }
                }
                ".section" => tokens.skip_braces()?,
                // Nothing here can use these, and an instruction that names one says so.
                ".alias" | ".tex" => tokens.skip_past(b';'),
                _ => {
                    let Head { name, mut linkage, is_function, start } = Head::parse(&mut tokens)?;
                    if !is_function {
                        tokens.skip_past(b';');
                    } else if !skip_function(&mut tokens)? {
                        linkage = Linkage::External;
                    }
                    if linkage != Linkage::External || !items.contains_key(name) {
                        items.insert(
                            name.to_owned(),
                            Item { linkage, is_function, range: start..tokens.offset() },
                        );
                    }
                }
            }
        }
        Ok(Self { text, items })
    }

    pub fn item(&self, name: &str) -> Option<&Item> {
        self.items.get(name)
    }

    pub fn tokens(&self, item: &Item) -> Tokens<'_> {
        Tokens::new(&self.text[item.range.clone()])
    }
}

/// Skips what follows a function's name, and says whether it had a body.
fn skip_function(tokens: &mut Tokens) -> Result<bool> {
    loop {
        match tokens.peek() {
            "" => return Err(tokens.unexpected()),
            "{" => return tokens.skip_braces().map(|()| true),
            ".pragma" => tokens.skip_past(b';'),
            _ if tokens.take() == ";" => return Ok(false),
            _ => {}
        }
    }
}
