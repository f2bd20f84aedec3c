//! The grammar of memory statistics in plog and in the kernel's log.
//!
//! A record must end as its form does. Otherwise a line cut inside a number would read as a smaller number.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;

use super::header::{self, Header};
use super::record::{Amount, MemoryRecord};
use crate::cursor::Cursor;
use crate::text::pattern;

/// Why a record cannot be read.
pub(super) type Reason = &'static str;

const CUT: Reason = "it is cut short, or other text interrupts it";
const BAD_NUMBER: Reason = "a value is missing or is not a whole number in range";

static KEYWORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[Mm]em\s*[Ss]tats|MEM\s*STATS|Cached_size|logic_id\s*="));

/// Matches text that only memory statistics contain, and that a command which searches for them does not.
static CLAIM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"MEM\w*\s*(dev\d+)?\s*(?i:mem\s*stats)|stats\s*\(Bytes\)\.|Cached_size\s*:\s*\d|(ced|peak)_size\s*=\s*\d|\]\[\w*mem_stats_show",
    )
});

pub(super) struct Parsed<'a> {
    pub record: MemoryRecord<'a>,
    pub header: Option<Header<'a>>,
    /// From the header, if there is one, to the record's last mark.
    pub span: Range<usize>,
}

/// Whether `text` was meant as memory statistics, readable or not.
pub(super) fn claimed(text: &[u8]) -> bool {
    CLAIM.is_match(text)
}

/// Reads the first record that ends after `hit`, provided that it or its header covers `hit`.
pub(super) fn covering(text: &[u8], hit: usize) -> Result<Parsed<'_>, Reason> {
    let (mut reason, mut floor) = (CUT, 0);
    for keyword in KEYWORD.find_iter(text) {
        match parse(text, floor, keyword.range()) {
            Ok(parsed) if parsed.span.contains(&hit) => return Ok(parsed),
            Ok(_) => {}
            Err(why) => reason = why,
        }
        if keyword.end() > hit {
            break;
        }
        floor = keyword.end();
    }
    Err(reason)
}

/// Parses the record at `keyword`. `floor` is the position of an earlier record, whose header this one must not use.
fn parse(text: &[u8], floor: usize, keyword: Range<usize>) -> Result<Parsed<'_>, Reason> {
    if text[keyword.start] == b'l' {
        return kernel_line(text, keyword.start);
    }
    let (subject, attr, dev) = subject(&text[..keyword.start]).ok_or("it names no kind of memory")?;
    if dev.is_none() && attr.contains("DEV") {
        return Err("it names no device");
    }
    let mut cursor = Cursor::new(text, keyword.end);
    let (module, amount) = if text[keyword.start] == b'C' {
        cursor.expect(":").ok_or(CUT)?;
        let cached = cursor.number().ok_or(BAD_NUMBER)?;
        cursor.expect("Bytes").ok_or(CUT)?;
        (None, Amount::Cached { cached })
    } else {
        module_figures(&mut cursor)?
    };
    let found = header::before(text, subject).filter(|found| found.start >= floor);
    let lead = found.map_or(floor.min(subject), |found| found.end.min(subject));
    // A header further up belongs to another message.
    let tags = tags_before(&text[..subject], lead);
    let found = found.filter(|_| text[lead..tags].trim_ascii().is_empty());
    let pid = found.map(|found| found.header.pid).or_else(|| {
        let mut cursor = Cursor::new(&text[..subject], tags);
        cursor.skip_past("curpid:").and_then(|()| cursor.number())
    });
    Ok(Parsed {
        record: MemoryRecord { pid, attr, dev, module, amount },
        header: found.map(|found| found.header),
        span: found.map_or(tags, |found| found.start)..cursor.at(),
    })
}

/// Where the run of `[tags]` at the end of `text` starts, no earlier than `floor`.
fn tags_before(text: &[u8], floor: usize) -> usize {
    let mut start = text.len();
    loop {
        let rest = text[floor..start].trim_ascii_end();
        let opening = match rest.last() {
            Some(b']') => b'[',
            Some(b'>') => b'<',
            _ => return start,
        };
        match memchr::memrchr(opening, rest) {
            Some(at) => start = floor + at,
            None => return start,
        }
    }
}

/// Reads `ATTRIBUTE [devN]` backwards from the end of `text`, and says where it starts.
fn subject(text: &[u8]) -> Option<(usize, &str, Option<u32>)> {
    let trailing = |text: &[u8], wanted: fn(&u8) -> bool| {
        text.iter().rposition(|byte| !wanted(byte)).map_or(0, |at| at + 1)
    };
    let text = text.trim_ascii_end();
    let digits = trailing(text, u8::is_ascii_digit);
    let (text, device) = match text[..digits].strip_suffix(b"dev") {
        Some(rest) => (rest.trim_ascii_end(), Some(Cursor::new(text, digits).number()?)),
        None => (text, None),
    };
    let start = trailing(text, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || *byte == b'_');
    let start = start + text[start..].iter().position(u8::is_ascii_uppercase)?;
    let attribute = Cursor::new(text, start).word().filter(|word| word.contains("MEM"))?;
    Some((start, attribute, device))
}

/// `(Bytes). (key=value; ...)`, or as drivers of 2023 write it, `(Bytes): key=value, ... .`
fn module_figures<'a>(cursor: &mut Cursor<'a>) -> Result<(Option<&'a str>, Amount), Reason> {
    if !(cursor.eat("(") && cursor.eat("Bytes") && cursor.eat(")")) {
        return Err("it does not give its unit as (Bytes)");
    }
    cursor.take(|byte| b" .:".contains(&byte));
    let closing = if cursor.eat("(") { ")" } else { "." };
    let mut fields = Fields::default();
    while !cursor.eat(closing) {
        fields.read_one(cursor)?;
    }
    let fraction_or_ellipsis =
        cursor.rest().first().is_some_and(|next| next.is_ascii_digit() || *next == b'.');
    if closing == "." && fraction_or_ellipsis {
        return Err(BAD_NUMBER);
    }
    Ok((fields.module_name, fields.amount()?))
}

/// `hostpid=N logic_id=devN mem_type=X module_name=X ... free_cnt=N`
fn kernel_line(text: &[u8], keyword: usize) -> Result<Parsed<'_>, Reason> {
    let start = memmem::rfind(&text[..keyword], b"hostpid").ok_or("it names no process")?;
    let (mut cursor, mut fields) = (Cursor::new(text, start), Fields::default());
    while fields.free_cnt.is_none() {
        fields.read_one(&mut cursor)?;
    }
    let record = MemoryRecord {
        pid: Some(fields.hostpid.ok_or("it names no process")?),
        attr: fields.mem_type.ok_or("it names no kind of memory")?,
        dev: fields.logic_id.and_then(super::table::device),
        module: fields.module_name,
        amount: fields.amount()?,
    };
    Ok(Parsed { record, header: None, span: start..cursor.at() })
}

#[derive(Default)]
struct Fields<'a> {
    hostpid: Option<u32>,
    logic_id: Option<&'a str>,
    mem_type: Option<&'a str>,
    module_name: Option<&'a str>,
    module_id: Option<u32>,
    current: Option<u64>,
    peak: Option<u64>,
    total: Option<u64>,
    alloc_cnt: Option<u64>,
    free_cnt: Option<u64>,
}

impl<'a> Fields<'a> {
    fn read_one(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Reason> {
        fn set<T>(field: &mut Option<T>, value: Option<T>, missing: Reason) -> Result<(), Reason> {
            field.replace(value.ok_or(missing)?).map_or(Ok(()), |_| Err("it gives a field twice"))
        }
        let key = cursor.take(|byte| byte.is_ascii_alphabetic() || byte == b'_');
        if key.is_empty() || !cursor.eat("=") {
            return Err(if cursor.rest().first().is_some_and(u8::is_ascii_digit) { BAD_NUMBER } else { CUT });
        }
        match key {
            b"hostpid" => set(&mut self.hostpid, cursor.number(), BAD_NUMBER),
            b"logic_id" => set(&mut self.logic_id, cursor.word(), CUT),
            b"mem_type" => set(&mut self.mem_type, cursor.word(), CUT),
            b"module_name" => set(&mut self.module_name, cursor.word(), CUT),
            b"module_id" => set(&mut self.module_id, cursor.number(), BAD_NUMBER),
            b"current_alloced_size" => set(&mut self.current, cursor.number(), BAD_NUMBER),
            b"alloced_peak_size" | b"allocated_peak_size" => set(&mut self.peak, cursor.number(), BAD_NUMBER),
            b"total_size" => set(&mut self.total, cursor.number(), BAD_NUMBER),
            b"alloc_cnt" => set(&mut self.alloc_cnt, cursor.number(), BAD_NUMBER),
            b"free_cnt" => set(&mut self.free_cnt, cursor.number(), BAD_NUMBER),
            // A later driver may add fields.
            _ => cursor.word().map(drop).ok_or(CUT),
        }?;
        cursor.take(|byte| b" \t;,".contains(&byte));
        Ok(())
    }

    fn amount(&self) -> Result<Amount, Reason> {
        let module_id = self.module_name.and(self.module_id).ok_or("it names no module")?;
        let (alloc_cnt, free_cnt) = (self.alloc_cnt, self.free_cnt);
        match (self.current, self.peak, self.total) {
            (Some(current), Some(peak), _) => {
                Ok(Amount::Allocated { module_id, current, peak, alloc_cnt, free_cnt })
            }
            (None, None, Some(total)) => Ok(Amount::Resident { module_id, total }),
            _ => Err("it lacks the current or the peak size"),
        }
    }
}
