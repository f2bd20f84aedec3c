//! The part of MessagePack in which LLVM writes a code object's metadata.

/// The metadata has five levels.
const MOST_DEPTH: u32 = 32;

#[derive(Debug)]
pub enum Value<'a> {
    /// A whole number that is not negative.
    Number(u64),
    Text(&'a [u8]),
    List(Vec<Self>),
    /// Keys and values in turn.
    Map(Vec<Self>),
    /// Something that no launch depends on.
    Other,
}

impl<'a> Value<'a> {
    /// Reads the value at the start of `input`. Returns `None` if that is damaged.
    pub fn parse(mut input: &'a [u8]) -> Option<Self> {
        Self::take(&mut input, MOST_DEPTH)
    }

    fn take(input: &mut &'a [u8], depth: u32) -> Option<Self> {
        let (tag, depth) = (*input.split_off_first()?, depth.checked_sub(1)?);
        // The tags of one type follow each other, and each doubles the width of the number after it.
        let mut number = |first_tag: u8, first_width: usize| {
            let bytes = input.split_off(..first_width << (tag - first_tag))?;
            Some(bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
        };
        let count = match tag {
            0x00..=0x7f => return Some(Self::Number(tag.into())),
            0xcc..=0xcf => return number(0xcc, 1).map(Self::Number),
            0xc0 | 0xc2 | 0xc3 | 0xe0..=0xff => return Some(Self::Other),
            0xca | 0xcb => return number(0xca, 4).map(|_| Self::Other),
            0xd0..=0xd3 => return number(0xd0, 1).map(|_| Self::Other),
            0x80..=0x9f => u64::from(tag & 0x0f),
            0xa0..=0xbf => u64::from(tag & 0x1f),
            0xd9..=0xdb => number(0xd9, 1)?,
            0xdc | 0xdd => number(0xdc, 2)?,
            0xde | 0xdf => number(0xde, 2)?,
            _ => return None,
        };
        let mut values = |count: u64| (0..count).map(|_| Self::take(input, depth)).collect::<Option<_>>();
        match tag {
            0x80..=0x8f | 0xde | 0xdf => values(2 * count).map(Self::Map),
            0x90..=0x9f | 0xdc | 0xdd => values(count).map(Self::List),
            _ => input.split_off(..count as usize).map(Self::Text),
        }
    }

    fn get(&self, key: &str) -> Option<&Self> {
        let Self::Map(items) = self else { return None };
        let pair = items.chunks(2).find(|pair| matches!(pair[0], Self::Text(text) if text == key.as_bytes()));
        pair.map(|pair| &pair[1])
    }

    /// The number under `key` in this map.
    pub fn number(&self, key: &str) -> Option<u32> {
        if let Self::Number(number) = self.get(key)? { (*number).try_into().ok() } else { None }
    }

    /// The text under `key` in this map.
    pub fn text(&self, key: &str) -> Option<&'a str> {
        if let Self::Text(text) = self.get(key)? { str::from_utf8(text).ok() } else { None }
    }

    /// The list under `key` in this map, or an empty one.
    pub fn list(&self, key: &str) -> &[Self] {
        if let Some(Self::List(items)) = self.get(key) { items } else { &[] }
    }
}
