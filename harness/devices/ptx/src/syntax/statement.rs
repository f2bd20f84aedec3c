//! An instruction as it is written.

use rankle_kernels::Result;
use rankle_kernels::float::{Format, Rounding};

use super::{Tokens, Type};

#[derive(Clone, Copy, Debug)]
pub enum Literal {
    Integer(u64),
    /// The exact bits of an `f32`, as in `0f3F800000`.
    Single(u32),
    Double(f64),
}

impl Literal {
    pub fn is_next(tokens: &Tokens) -> bool {
        tokens.peek().starts_with(|first: char| first.is_ascii_digit() || first == '-')
    }

    pub fn parse(tokens: &mut Tokens) -> Result<Self> {
        let negative = tokens.eat("-");
        let literal = Self::from_word(tokens.peek()).ok_or_else(|| tokens.unexpected())?;
        tokens.take();
        Ok(match literal {
            _ if !negative => literal,
            Self::Integer(value) => Self::Integer(value.wrapping_neg()),
            Self::Single(bits) => Self::Single(bits ^ 1 << 31),
            Self::Double(value) => Self::Double(-value),
        })
    }

    /// Reads the `+4`, `+-4` or `-4` that may follow a name.
    pub fn parse_offset(tokens: &mut Tokens) -> Result<u64> {
        if tokens.eat("+") || tokens.peek() == "-" { Ok(Self::parse(tokens)?.bits(Type::B64)) } else { Ok(0) }
    }

    /// Its bits as an operand of type `of`.
    pub fn bits(self, of: Type) -> u64 {
        match (self, of.format()) {
            (Self::Integer(value), Some(format @ (Format::F32 | Format::F64))) => {
                format.encode_integer((value as i64).into(), Rounding::Nearest)
            }
            (Self::Integer(value), _) => value,
            (Self::Single(bits), Some(Format::F64)) => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::Single(bits), _) => bits.into(),
            (Self::Double(value), _) if of.bits == 32 => (value as f32).to_bits().into(),
            (Self::Double(value), _) => value.to_bits(),
        }
    }

    fn from_word(word: &str) -> Option<Self> {
        let word = word.strip_suffix('U').unwrap_or(word);
        let digits = |skip: usize, radix| u64::from_str_radix(&word[skip..], radix).ok();
        Some(match word.as_bytes() {
            [b'0', b'x' | b'X', ..] => Self::Integer(digits(2, 16)?),
            [b'0', b'b' | b'B', ..] => Self::Integer(digits(2, 2)?),
            [b'0', b'f' | b'F', ..] => Self::Single(digits(2, 16)?.try_into().ok()?),
            [b'0', b'd' | b'D', ..] => Self::Double(f64::from_bits(digits(2, 16)?)),
            _ if word.contains(['.', 'e', 'E']) => Self::Double(word.parse().ok()?),
            [b'0', ..] => Self::Integer(digits(0, 8)?),
            _ => Self::Integer(digits(0, 10)?),
        })
    }
}

/// An operand as it is written.
#[derive(Clone, Debug)]
pub enum Argument<'a> {
    /// A register, a variable, a function or a label; and an offset from a variable.
    Name(&'a str, u64),
    /// `!p`
    Negated(&'a str),
    Literal(Literal),
    /// `[name+4]` or `[4]`
    Address(Box<Argument<'a>>),
    /// `{a, b}`, or the `(a, b)` of a call.
    List(Vec<Argument<'a>>),
    /// `d|p`
    Pair(&'a str, &'a str),
}

impl<'a> Argument<'a> {
    fn parse(tokens: &mut Tokens<'a>) -> Result<Self> {
        if tokens.eat("[") {
            let inner = Self::parse_scalar(tokens)?;
            tokens.expect("]").map(|()| Self::Address(Box::new(inner)))
        } else if tokens.eat("{") {
            separated(tokens, "}", Self::parse_scalar).map(Self::List)
        } else if tokens.eat("(") {
            separated(tokens, ")", Self::parse_scalar).map(Self::List)
        } else {
            Self::parse_scalar(tokens)
        }
    }

    fn parse_scalar(tokens: &mut Tokens<'a>) -> Result<Self> {
        if Literal::is_next(tokens) {
            return Literal::parse(tokens).map(Self::Literal);
        }
        if tokens.eat("!") {
            return tokens.name().map(Self::Negated);
        }
        let name = tokens.name()?;
        Ok(if tokens.eat("|") {
            Self::Pair(name, tokens.name()?)
        } else {
            Self::Name(name, Literal::parse_offset(tokens)?)
        })
    }
}

#[derive(Debug)]
pub struct Statement<'a> {
    pub guard: Option<Argument<'a>>,
    /// The opcode with its modifiers, as in `mul.lo.s32`.
    pub form: &'a str,
    pub arguments: Vec<Argument<'a>>,
}

impl<'a> Statement<'a> {
    /// Reads up to and with the semicolon.
    pub fn parse(tokens: &mut Tokens<'a>) -> Result<Self> {
        let (guard, form) = (Self::parse_guard(tokens)?, tokens.name()?);
        Ok(Self { guard, form, arguments: separated(tokens, ";", Argument::parse)? })
    }

    pub fn parse_guard(tokens: &mut Tokens<'a>) -> Result<Option<Argument<'a>>> {
        tokens.eat("@").then(|| Argument::parse_scalar(tokens)).transpose()
    }
}

fn separated<'a>(
    tokens: &mut Tokens<'a>,
    end: &str,
    parse: fn(&mut Tokens<'a>) -> Result<Argument<'a>>,
) -> Result<Vec<Argument<'a>>> {
    let mut arguments = Vec::new();
    while !tokens.eat(end) {
        if !arguments.is_empty() {
            tokens.expect(",")?;
        }
        arguments.push(parse(tokens)?);
    }
    Ok(arguments)
}
