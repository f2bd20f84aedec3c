//! The declaration of a variable, a parameter or a register.

use rankle_kernels::{Fault, Result};

use super::{Tokens, Type};

/// More than a GPU has, and so little that sums of sizes do not overflow.
const MOST_BYTES: usize = 1 << 38;

/// A state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Register,
    /// Global and constant memory, whose addresses are generic ones.
    Global,
    Shared,
    Local,
    Parameter,
}

impl Space {
    /// The space with this name, which has no dot.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Register,
            "global" | "const" => Self::Global,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Parameter,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Declaration<'a> {
    pub space: Space,
    pub element: Type,
    pub alignment: usize,
    pub name: &'a str,
    /// The size, unless it is an array whose length is left open.
    pub bytes: Option<usize>,
    /// How many elements a vector has, or else 1.
    vector: usize,
}

impl<'a> Declaration<'a> {
    /// Reads from the state space to the array's last dimension.
    pub fn parse(tokens: &mut Tokens<'a>) -> Result<Self> {
        let (mut space, mut element, mut alignment, mut vector, mut is_pointer) =
            (None, None, None, 1, false);
        while let Some(word) = tokens.peek().strip_prefix('.') {
            let at_word = *tokens;
            tokens.take();
            match (word, Space::named(word), Type::named(word)) {
                // What follows `.ptr` describes what it points to.
                ("ptr", ..) => is_pointer = true,
                ("align", ..) if is_pointer => drop(tokens.count()?),
                ("align", ..) => alignment = Some(tokens.count()?),
                ("attribute", ..) => tokens.skip_past(b')'),
                ("v2", ..) => vector = 2,
                ("v4", ..) => vector = 4,
                (_, Some(named), _) => space = space.or(Some(named)),
                (_, _, Some(named)) => element = Some(named),
                _ => return Err(at_word.unexpected()),
            }
        }
        let (space, element) = space.zip(element).ok_or_else(|| tokens.unexpected())?;
        let alignment = alignment.unwrap_or(element.bytes() * vector).max(1);
        Self { space, element, alignment, name: "", bytes: None, vector }.with_next_name(tokens)
    }

    /// Reads a name and its dimensions. One declaration can have several, with commas between.
    pub fn with_next_name(self, tokens: &mut Tokens<'a>) -> Result<Self> {
        let name = tokens.name()?;
        let mut bytes = Some(self.element.bytes() * self.vector);
        while tokens.eat("[") {
            let length = if tokens.peek() == "]" { None } else { Some(tokens.count()?) };
            bytes = bytes.zip(length).map(|(bytes, length)| bytes.saturating_mul(length));
            tokens.expect("]")?;
        }
        if bytes > Some(MOST_BYTES) {
            return Err(Fault::unsupported(format!(
                "its variable {name:.200} is larger than a GPU's memory"
            )));
        }
        Ok(Self { name, bytes, ..self })
    }

    /// Whether it is neither an array nor a vector.
    pub fn is_scalar(&self) -> bool {
        self.bytes == Some(self.element.bytes())
    }
}
