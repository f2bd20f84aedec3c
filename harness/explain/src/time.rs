//! The time stamps of log lines, as far as they are needed to tell which line came first.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// Stamps of different forms are not compared, since the time zone or the year would have to be guessed.
const FORMS: [&str; 3] = [
    // `2025-01-31 09:30:00.123`, and CANN's `2025-01-31-09:30:00.123.456`.
    r"\d{4}[-/]\d\d[-/]\d\d[-T ]\d\d:\d\d:\d\d(?:[.,]\d+)*",
    // PyTorch's `E0131 09:30:00.123` or `E131 09:30:00.123`, and vLLM's `ERROR 01-31 09:30:00`.
    r"\b(?:[EWIF]|[A-Z]+ )\d\d?-?\d\d \d\d:\d\d:\d\d(?:\.\d+)?",
    // Seconds since 1970, as in UCX's `[1738315800.123456]`.
    r"\[\d{10}\.\d+\]",
];

#[derive(Debug, Clone)]
pub struct Time {
    form: usize,
    /// All its digits, which sort as the times do.
    digits: Vec<u8>,
}

impl Time {
    /// The last stamp in `text`. Any before it were added by those who passed the line on.
    pub fn last_in(text: &[u8]) -> Option<Self> {
        static STAMP: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!("(?-u)({})", FORMS.join(")|("))).expect("the forms are valid")
        });
        let stamp = STAMP.captures_iter(text).last()?;
        let form = stamp.iter().skip(1).position(|group| group.is_some())?;
        let mut digits = Vec::from_iter(stamp[0].iter().copied().filter(u8::is_ascii_digit));
        let has_short_month = stamp[0].get(4) == Some(&b' ') && stamp[0][1].is_ascii_digit();
        if has_short_month {
            digits.insert(0, b'0');
        }
        Some(Self { form, digits })
    }

    pub fn is_before(&self, other: &Self) -> bool {
        self.form == other.form && self.digits < other.digits
    }
}

/// Sorts the items that have stamps of one form among themselves. The others keep their places.
pub fn sort_by_time<T: Clone>(items: &mut [T], time: impl Fn(&T) -> Option<&Time>) {
    for form in 0..FORMS.len() {
        let has_form = |place: &usize| time(&items[*place]).is_some_and(|time| time.form == form);
        let places = Vec::from_iter((0..items.len()).filter(has_form));
        let mut stamped = Vec::from_iter(places.iter().map(|&place| items[place].clone()));
        stamped.sort_by_key(|item| time(item).map(|time| time.digits.clone()));
        places.into_iter().zip(stamped).for_each(|(place, item)| items[place] = item);
    }
}
