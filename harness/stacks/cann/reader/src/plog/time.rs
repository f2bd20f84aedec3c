//! The time of a record: `YYYY-MM-DD-HH:MM:SS.mmm.uuu`, or that as log shippers and people respell it.

use std::fmt;

use crate::cursor::Cursor;

/// Web pages and word processors put other hyphens in.
const HYPHENS: [&str; 4] = ["-", "‐", "‑", "–"];
/// Each part's digits and the mark before it, as CANN writes them.
const PARTS: [(usize, &str); 8] =
    [(4, ""), (2, "-"), (2, "-"), (2, "-"), (2, ":"), (2, ":"), (3, "."), (3, ".")];

/// The writer's local time, to the microsecond. CANN gives no time zone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time([u16; 8]);

impl Time {
    /// Reads a time. If none comes next, the cursor does not move.
    pub(crate) fn read(cursor: &mut Cursor) -> Option<Self> {
        let mut ahead = *cursor;
        let mut parts = [0; 8];
        for (place, (digits, mark)) in PARTS[..6].iter().enumerate() {
            let is_marked = match place {
                1 | 2 => eat_any(&mut ahead, &HYPHENS) || ahead.eat("/"),
                3 => {
                    // Blanks alone may separate the date from the time, and joining a wrapped line removes even
                    // those.
                    let _ = eat_any(&mut ahead, &HYPHENS) || eat_any(&mut ahead, &["T", "_"]);
                    true
                }
                _ => ahead.eat(mark),
            };
            // The month, the day and the hour may lack their leading zero.
            let unpadded = |ahead: &mut Cursor| ahead.digits(1).filter(|_| (1..=3).contains(&place));
            parts[place] = ahead.digits(*digits).or_else(|| unpadded(&mut ahead)).filter(|_| is_marked)?;
        }
        let (microseconds, is_whole) = fraction(&mut ahead);
        (parts[6], parts[7]) = ((microseconds / 1000) as u16, (microseconds % 1000) as u16);
        skip_zone(&mut ahead);
        // A time with fewer digits may be a wrapped one, unless the message starts right behind it.
        let next = ahead.rest().iter().find(|byte| !b" \t".contains(byte));
        if !is_whole && next.is_some_and(|next| *next != b'[' && !next.is_ascii_alphabetic()) {
            return None;
        }
        *cursor = ahead;
        Some(Self(parts))
    }
}

fn eat_any(cursor: &mut Cursor, marks: &[&str]) -> bool {
    marks.iter().any(|mark| cursor.eat(mark))
}

/// The microseconds in `.123.456`, `.123456789`, `,123` or nothing, and whether all their digits were there.
fn fraction(cursor: &mut Cursor) -> (u32, bool) {
    const DIGITS: u32 = 6;
    let (mut value, mut count) = (0, 0);
    while count < DIGITS {
        let mut ahead = *cursor;
        if !eat_any(&mut ahead, &[".", ",", ":"]) || !ahead.rest().first().is_some_and(u8::is_ascii_digit) {
            break;
        }
        // A thread's number may touch CANN's last three digits.
        let most = if count == 0 { 9 } else { DIGITS - count };
        for digit in std::iter::from_fn(|| ahead.digits(1)).take(most as usize) {
            if count < DIGITS {
                (value, count) = (value * 10 + u32::from(digit), count + 1);
            }
        }
        *cursor = ahead;
    }
    (value * 10_u32.pow(DIGITS - count), count == DIGITS)
}

/// Skips a zone such as `Z`, `+08:00` or `-0500`. Times are compared as they are written.
fn skip_zone(cursor: &mut Cursor) {
    let mut ahead = *cursor;
    let is_zone = match cursor.rest() {
        [b'Z', rest @ ..] => !rest.first().is_some_and(u8::is_ascii_alphanumeric) && ahead.eat("Z"),
        [b'+' | b'-', ..] => {
            let has_hours = eat_any(&mut ahead, &["+", "-"]) && ahead.digits(2).is_some();
            ahead.eat(":");
            has_hours && ahead.digits(2).is_some()
        }
        _ => false,
    };
    if is_zone {
        *cursor = ahead;
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = self.0.iter().zip(PARTS);
        parts.try_for_each(|(part, (digits, mark))| write!(f, "{mark}{part:0digits$}"))
    }
}

impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
