//! What is kept of a run's logs: the latest figures and the first errors of each process.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;

use rankle_protocol::units::Bytes;
use rankle_text::input::{self, excerpt};
use serde::Serialize;

use super::record::{Amount, MemoryRecord};
use super::scan::{Entry, scan};
use super::{Header, Time, origin};
use crate::diagnosis::Diagnosis;
use crate::errmsg::Message;

// Together these limits keep a run and its baseline under 64 MiB.
const MOST_PROCESSES: usize = 10_000;
const MOST_ROWS: usize = 40_000;
const MOST_ROWS_OF_A_PROCESS: usize = 2_000;
const MOST_CHAINS: usize = 500;
const MOST_MESSAGES: usize = 100;
const MOST_EXAMPLES: usize = 100;
const LONGEST_TEXT: usize = 1024;

/// The logs of one run.
#[derive(Debug, Default)]
pub struct Summary {
    /// By log folder and pid, since pids repeat between nodes and containers.
    processes: BTreeMap<(usize, Option<u32>), Process>,
    folders: BTreeMap<Arc<str>, usize>,
    rows: usize,
    chains: usize,
    /// The earliest error of any process, where a failure most likely began.
    pub first_error: Option<ErrorRecord>,
    /// The first `aclGetRecentErrMsg` text of each code and process.
    pub messages: Vec<(Place, Message)>,
    /// The first few of the records that could not be read.
    pub unreadable: Vec<Unreadable>,
    /// The first few of the files in folders that could not be read to their end, with the reason.
    pub skipped: Vec<(String, String)>,
    /// The numbers of files and records.
    pub counts: Counts,
}

/// The numbers of files and records that the logs held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// Files and streams that were opened.
    pub files: u64,
    /// Files in folders that could not be read to their end.
    pub skipped_files: u64,
    /// Memory records that were read.
    pub memory_records: u64,
    /// Records of level `ERROR`.
    pub errors: u64,
    /// The errors whose time is missing or could not be read.
    pub untimed_errors: u64,
    /// `aclGetRecentErrMsg` texts.
    pub messages: u64,
    /// Memory and error records that could not be read.
    pub unreadable: u64,
    /// Memory records that were read but found the summary full, which is then incomplete.
    pub left_out: u64,
}

/// One process of the run.
#[derive(Debug)]
#[non_exhaustive]
pub struct Process {
    /// `None` for statistics that name no process.
    pub pid: Option<u32>,
    /// May be empty.
    pub name: String,
    /// The log folder that it wrote to, which stands for its node.
    pub folder: Arc<str>,
    /// The latest figures by device, attribute and module. Empty means not measured.
    pub rows: Vec<Row>,
    /// `HCCL_BUFFSIZE`, if the process logged it.
    pub hccl_buffer: Option<Bytes>,
    /// How many errors it logged.
    pub errors: u64,
    /// The process's errors, which are kept for the first 500 processes that have any.
    pub chain: Option<Box<Chain>>,
}

/// The latest record of one module in one kind of memory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// `None` for host memory.
    pub dev: Option<u32>,
    /// The driver's name for the kind of memory.
    pub attribute: Box<str>,
    /// `None` for the driver's cache.
    pub module: Option<Box<str>>,
    /// The figures.
    #[serde(flatten)]
    pub amount: Amount,
    /// When they were logged.
    pub time: Option<Time>,
    /// The largest peak of any record. The driver starts counting afresh when a device is opened again.
    #[serde(skip)]
    pub(super) highest: u64,
}

/// The errors of one process.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Chain {
    /// The earliest error. Most later ones only pass its result on to their callers.
    pub first: ErrorRecord,
    /// The diagnosis from all the errors.
    pub diagnosis: Diagnosis,
}

/// A record of level `ERROR`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ErrorRecord {
    /// The process that logged it.
    pub pid: u32,
    /// Such as `HCCL`.
    pub module: String,
    /// When it was logged.
    pub time: Option<Time>,
    /// The text after the header, on one line.
    pub message: String,
    /// The record's file and line.
    #[serde(flatten)]
    pub place: Place,
}

/// A record that could not be read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unreadable {
    /// The record's file and line.
    #[serde(flatten)]
    pub place: Place,
    /// What is wrong with it.
    pub reason: &'static str,
    /// The record.
    pub text: String,
}

/// A line of a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Place {
    /// The path, or the name given to a stream.
    pub file: String,
    /// The line number, from 1.
    pub line: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Receives each memory record, in the order of the input.
pub type OnRecord<'a> = &'a mut dyn FnMut(&MemoryRecord);

/// The file being read.
#[derive(Clone)]
struct Source<'a> {
    name: &'a str,
    folder: Arc<str>,
    folder_index: usize,
}

impl Summary {
    /// Adds a stream, such as standard input or a rank's captured output.
    pub fn add_stream(&mut self, name: &str, stream: impl Read, on_record: OnRecord) -> io::Result<()> {
        self.add_log(name, name, stream, on_record)
    }

    /// Whether there were any memory statistics. If not, nothing is known about memory.
    pub fn measured(&self) -> bool {
        self.counts.memory_records > 0
    }

    /// The processes that logged statistics, errors or `HCCL_BUFFSIZE`, by folder and pid.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.processes.values()
    }

    pub(super) fn add_log(
        &mut self,
        name: &str,
        folder: &str,
        log: impl Read,
        on_record: OnRecord,
    ) -> io::Result<()> {
        let of_file = self.source(name, folder);
        self.counts.files += 1;
        scan(input::decode(log)?, &mut |line, prefix, entry| {
            let named = origin::folder_in(prefix).filter(|_| self.folders.len() < MOST_PROCESSES);
            let source = named.map_or_else(|| of_file.clone(), |folder| self.source(name, &folder));
            let place = || Place { file: source.name.to_owned(), line };
            match entry {
                Entry::Memory(record, header) => {
                    on_record(&record);
                    self.counts.memory_records += 1;
                    self.counts.left_out += u64::from(self.keep_row(&source, &record, header).is_none());
                }
                Entry::Error(header, message) => self.keep_error(&source, header, message, place),
                Entry::Message(message) => self.keep_message(message, place),
                Entry::HcclBuffer(header, size) => {
                    if let Some(process) = self.process(&source, Some(header.pid), Some(header)) {
                        process.hccl_buffer = Some(size);
                    }
                }
                Entry::Unreadable(record, reason) => {
                    self.counts.unreadable += 1;
                    if self.unreadable.len() < MOST_EXAMPLES {
                        self.unreadable.push(Unreadable {
                            place: place(),
                            reason,
                            text: excerpt(record, LONGEST_TEXT),
                        });
                    }
                }
            }
        })
    }

    fn source<'a>(&mut self, name: &'a str, folder: &str) -> Source<'a> {
        let next_index = self.folders.len();
        let entry = self.folders.entry(folder.into());
        Source { name, folder: entry.key().clone(), folder_index: *entry.or_insert(next_index) }
    }

    pub(super) fn skip(&mut self, file: String, reason: String) {
        self.counts.skipped_files += 1;
        if self.skipped.len() < MOST_EXAMPLES {
            self.skipped.push((file, reason));
        }
    }

    fn process(&mut self, source: &Source, pid: Option<u32>, header: Option<Header>) -> Option<&mut Process> {
        let key = (source.folder_index, pid);
        if self.processes.len() == MOST_PROCESSES && !self.processes.contains_key(&key) {
            return None;
        }
        let process = self.processes.entry(key).or_insert_with(|| Process {
            pid,
            name: String::new(),
            folder: source.folder.clone(),
            rows: Vec::new(),
            hccl_buffer: None,
            errors: 0,
            chain: None,
        });
        if let Some(header) = header.filter(|_| process.name.is_empty()) {
            process.name = excerpt(header.process, LONGEST_TEXT);
        }
        Some(process)
    }

    /// A process dumps its counters many times, so a record replaces an earlier one and never adds to it.
    fn keep_row(&mut self, source: &Source, record: &MemoryRecord, header: Option<Header>) -> Option<()> {
        let MemoryRecord { pid, attr, dev, module, amount } = *record;
        let time = header.and_then(|header| header.time);
        let has_room = self.rows < MOST_ROWS;
        let rows = &mut self.process(source, pid, header)?.rows;
        // The cache comes after an attribute's modules, as in the log.
        let order = |amount: Amount| amount.module_id().map_or(u64::MAX, u64::from);
        let key = (dev, attr, order(amount));
        let highest = match amount {
            Amount::Allocated { peak, .. } | Amount::Resident { total: peak, .. } => peak,
            Amount::Cached { .. } => 0,
        };
        match rows.binary_search_by(|row| (row.dev, &*row.attribute, order(row.amount)).cmp(&key)) {
            Ok(at) => {
                let row = &mut rows[at];
                row.highest = row.highest.max(highest);
                if !is_before(time, row.time) {
                    (row.amount, row.time) = (amount, time);
                }
            }
            Err(at) if has_room && rows.len() < MOST_ROWS_OF_A_PROCESS => {
                rows.reserve_exact(1);
                rows.insert(
                    at,
                    Row { dev, attribute: attr.into(), module: module.map(Box::from), amount, time, highest },
                );
                self.rows += 1;
            }
            Err(_) => return None,
        }
        Some(())
    }

    fn keep_error(&mut self, source: &Source, header: Header, message: &[u8], place: impl Fn() -> Place) {
        let record = || {
            let lines: Vec<_> = message.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).collect();
            let message = excerpt(&lines.join(&b' '), LONGEST_TEXT);
            ErrorRecord {
                pid: header.pid,
                module: header.module.into(),
                time: header.time,
                message,
                place: place(),
            }
        };
        self.counts.errors += 1;
        self.counts.untimed_errors += u64::from(header.time.is_none());
        if self.first_error.as_ref().is_none_or(|first| is_before(header.time, first.time)) {
            self.first_error = Some(record());
        }
        let has_room = self.chains < MOST_CHAINS;
        let Some(process) = self.process(source, Some(header.pid), Some(header)) else {
            return;
        };
        process.errors += 1;
        let is_new = process.chain.is_none() && has_room;
        if is_new {
            process.chain = Some(Box::new(Chain { first: record(), diagnosis: Diagnosis::default() }));
        }
        if let Some(chain) = &mut process.chain {
            if is_before(header.time, chain.first.time) {
                chain.first = record();
            }
            chain.diagnosis.add(message);
        }
        self.chains += usize::from(is_new);
    }

    fn keep_message(&mut self, message: Message, place: impl Fn() -> Place) {
        self.counts.messages += 1;
        // Without a pid, only the text tells one process's message from another's.
        let same = |(_, known): &(Place, Message)| {
            (known.pid, &known.code) == (message.pid, &message.code)
                && (known.pid.is_some() || known.text == message.text)
        };
        if self.messages.len() < MOST_MESSAGES && !self.messages.iter().any(same) {
            self.messages.push((place(), message));
        }
    }
}

/// Whether `time` is earlier than `other`. If either is missing, the order of reading decides.
fn is_before(time: Option<Time>, other: Option<Time>) -> bool {
    time.zip(other).is_some_and(|(time, other)| time < other)
}
