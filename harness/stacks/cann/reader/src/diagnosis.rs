//! What CANN's error texts say went wrong. It serves plog's errors and `aclGetRecentErrMsg` alike.

use std::fmt;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use rankle_text::input::excerpt;
use rankle_text::output::size;
use serde::Serialize;

use crate::cursor::Cursor;

/// Limits on the lists, which keep a diagnosis small whatever the log holds.
const MOST_VALUES: usize = 8;
const MOST_RANKS: usize = 64;
const LONGEST_VALUE: usize = 96;

rankle_protocol::named_enum! {
    /// A failure that CANN's documentation describes.
    pub enum Cause as "cause" {
        /// Device or host memory ran out.
        OutOfMemory = "out_of_memory",
        /// The driver could not pin or map host memory.
        HostMemoryRegistration = "host_memory_registration",
        /// A port of the host was taken.
        HostPortOccupied = "host_port_occupied",
        /// A port of the NPU was taken, as when two processes share a card.
        NpuPortOccupied = "npu_port_occupied",
        /// Not all ranks reached the root.
        RanksNeverJoined = "ranks_never_joined",
        /// A rank joined but never came to the first collective.
        LinkTimeout = "link_timeout",
        /// Ranks called a collective with different arguments.
        ArgumentMismatch = "argument_mismatch",
        /// A rank stopped after the links were up.
        ExecutionTimeout = "execution_timeout",
        /// An environment variable has a value out of range.
        BadEnvironment = "bad_environment",
    }
}

impl Cause {
    /// The cause behind a code such as `EI0006`.
    pub fn of_code(code: &str) -> Option<Self> {
        Some(match code {
            "EI0001" => Self::BadEnvironment,
            "EI0002" => Self::ExecutionTimeout,
            "EI0005" => Self::ArgumentMismatch,
            "EI0006" => Self::LinkTimeout,
            "EI0015" => Self::RanksNeverJoined,
            "EI0019" => Self::HostPortOccupied,
            "EI0020" => Self::NpuPortOccupied,
            "EI0011" | "EL0004" | "EL0018" | "EL0019" => Self::OutOfMemory,
            _ => return None,
        })
    }
}

/// The facts in a run of errors. Lists are in order of first mention, and a single value is the first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The recognized causes. This is empty if the errors are of no known kind.
    pub causes: Vec<Cause>,
    /// ACL and HCCL result codes.
    pub results: Vec<u32>,
    /// The port that could not be bound.
    pub port: Option<u16>,
    /// The time-out that expired, in seconds.
    pub timeout_s: Option<u32>,
    /// The bytes that a failed call asked for.
    pub size: Option<u64>,
    /// The environment variable that was refused.
    pub variable: Option<String>,
    /// The rank that this one waited for.
    pub remote_rank: Option<u32>,
    /// This rank and the other, of a link that could not be set up.
    pub link: Option<[u32; 2]>,
    /// The device that HCCL's own search found unreachable, such as `server 192.0.2.1, device ID 0`.
    pub unreachable: Option<String>,
    /// How many ranks the root waited for.
    pub expected_ranks: Option<u32>,
    /// The first 64 ranks that reached the root.
    pub connected: Vec<u32>,
    /// The first 64 ranks that did not.
    pub missing: Vec<u32>,
    /// The arguments that differ between ranks.
    pub mismatches: Vec<Mismatch>,
}

/// An argument of a collective that two ranks disagree on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Mismatch {
    /// Such as `count` or `dataType`.
    pub parameter: String,
    /// This rank's value.
    pub local: String,
    /// The other rank's value.
    pub remote: String,
}

/// Reads what follows a phrase.
type Reader = fn(&mut Diagnosis, &mut Cursor) -> Option<()>;

/// Phrases in errors, each with the reader of what it means. Wording differs between releases, hence the
/// near-duplicates.
const PHRASES: [(&[&str], Reader); 20] = [
    (&["driver error:out of memory", "Failed to allocate "], |it, _| it.add_cause(Cause::OutOfMemory)),
    (&["Get_user_pages_fast", "Mem_remote_map ioctl"], |it, _| it.add_cause(Cause::HostMemoryRegistration)),
    (&["host nic listen start failed", "All ports in socket port range"], |it, text| {
        it.add_cause(Cause::HostPortOccupied)?;
        text.skip_past("port[")?;
        first(&mut it.port, text.number())
    }),
    (&["socket type["], |it, text| {
        const HOST_SOCKET: u32 = 2;
        let on_host = text.number::<u32>()? == HOST_SOCKET;
        text.skip_past("specific port[")?;
        let port = text.number().filter(|_| text.eat("] fail"))?;
        it.port.get_or_insert(port);
        it.add_cause(if on_host { Cause::HostPortOccupied } else { Cause::NpuPortOccupied })
    }),
    (&[" and port "], |it, text| first(&mut it.port, text.number().filter(|_| text.eat("have already")))),
    (&["topo exchange server get socket timeout", "topo exchange agent get socket timeout"], |it, _| {
        it.add_cause(Cause::RanksNeverJoined)
    }),
    (&["need connect rankNum is [", "rank num["], |it, text| first(&mut it.expected_ranks, text.number())),
    (&["connected rankinfo[LINE"], |it, text| {
        text.skip_past(":")?;
        ranks(&mut it.connected, text)
    }),
    (&["Failed to connect agent["], |it, text| {
        it.add_cause(Cause::RanksNeverJoined)?;
        ranks(&mut it.missing, text)
    }),
    (
        &["wait socket establish timeout", "CONNECT TIMEOUT DETECT RESULT", "[InitChannelStage][Timeout]"],
        |it, _| it.add_cause(Cause::LinkTimeout),
    ),
    (&["createLink para:"], |it, text| {
        // The other two numbers there are places within one step of the algorithm.
        let mut rank = |label| text.skip_past(label).and_then(|()| text.number());
        first(&mut it.link, Some([rank("localUserrank[")?, rank("remoteUserrank[")?]))
    }),
    (&["fails to connect to dstRank ("], |it, text| {
        first(&mut it.unreachable, Some(excerpt(text.take(|byte| byte != b')'), LONGEST_VALUE)))
    }),
    (&["[TaskExecStage][Timeout]", "fftsplus task timeout"], |it, _| it.add_cause(Cause::ExecutionTimeout)),
    (&["CMD information ", "parameter "], Diagnosis::mismatch),
    (
        &["In init env variable param, parse ", "for environment variable ", "Environment variable ["],
        |it, text| {
            let name = text.word()?;
            it.variable.get_or_insert_with(|| name.into());
            it.add_cause(Cause::BadEnvironment)
        },
    ),
    (&["hcclRet -> ", " ret[", " return[", "ErrCode=", "runtime result = "], |it, text| {
        it.result(text.number()?)
    }),
    (&["errNo[0x0000000005"], |it, text| {
        // After HCCL's mark come two digits of sub-module and four of result.
        it.result(u32::from_str_radix(text.word()?.get(2..6)?, 16).ok()?)
    }),
    (&[" timeout["], |it, text| {
        first(&mut it.timeout_s, text.number().filter(|_| text.eat("]") || text.eat("s]")))
    }),
    (&["; size=", "(size="], |it, text| first(&mut it.size, text.number().filter(|_| !text.eat("x")))),
    (&["remote rank:"], |it, text| first(&mut it.remote_rank, text.expect("[").and_then(|()| text.number()))),
];

static SEARCH: LazyLock<(AhoCorasick, Vec<Reader>)> = LazyLock::new(|| {
    let pairs = PHRASES.iter().flat_map(|(phrases, reader)| phrases.iter().map(|phrase| (*phrase, *reader)));
    let (phrases, readers): (Vec<_>, _) = pairs.unzip();
    let search = AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(phrases);
    (search.expect("the phrases are few and short"), readers)
});

impl Diagnosis {
    /// Adds what the text of one more error tells.
    pub fn add(&mut self, text: &[u8]) {
        let (search, readers) = &*SEARCH;
        for phrase in search.find_iter(text) {
            readers[phrase.pattern()](self, &mut Cursor::new(text, phrase.end()));
        }
    }

    pub(crate) fn add_cause(&mut self, cause: Cause) -> Option<()> {
        note(&mut self.causes, cause, Cause::ALL.len())
    }

    fn result(&mut self, code: u32) -> Option<()> {
        const ALLOCATION_FAILED: u32 = 207_001;
        if code == ALLOCATION_FAILED {
            self.add_cause(Cause::OutOfMemory);
        }
        note(&mut self.results, Some(code).filter(|&code| code != 0)?, MOST_VALUES)
    }

    /// `count check fail. local[1], remote[2]`, `[count], local [1], remote [2]`, or
    /// `count, local end 1, remote end 2` with `end` or `rank`.
    fn mismatch(&mut self, text: &mut Cursor) -> Option<()> {
        text.eat("[");
        let parameter = text.word()?;
        text.eat("check fail");
        let mut value = |side| {
            text.take(|byte| b"],. ".contains(&byte));
            text.expect(side)?;
            let bracketed = text.eat("[");
            if !(bracketed || text.eat("end ") || text.eat("rank ")) {
                return None;
            }
            let value = text.take(|byte| if bracketed { byte != b']' } else { byte != b',' && byte > b' ' });
            Some(excerpt(value.strip_suffix(b".").unwrap_or(value), LONGEST_VALUE))
        };
        let (local, remote) = (value("local")?, value("remote")?);
        if self.mismatches.iter().all(|known| known.parameter != parameter) {
            note(&mut self.mismatches, Mismatch { parameter: parameter.into(), local, remote }, MOST_VALUES);
        }
        self.add_cause(Cause::ArgumentMismatch)
    }
}

fn first<T>(field: &mut Option<T>, value: Option<T>) -> Option<()> {
    field.get_or_insert(value?);
    Some(())
}

fn note<T: PartialEq>(list: &mut Vec<T>, value: T, most: usize) -> Option<()> {
    if list.len() < most && !list.contains(&value) {
        list.push(value);
    }
    Some(())
}

fn ranks(list: &mut Vec<u32>, text: &mut Cursor) -> Option<()> {
    loop {
        text.take(|byte| b"[], ".contains(&byte));
        note(list, text.number()?, MOST_RANKS);
    }
}

/// Formats the diagnosis as one line, which may hold text from the log and is empty if nothing was recognised.
impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn list<T: ToString>(label: &str, values: &[T], between: &str) -> Option<String> {
            let values: Vec<_> = values.iter().map(T::to_string).collect();
            (!values.is_empty()).then(|| format!("{label}{}", values.join(between)))
        }
        let mismatches = self.mismatches.iter();
        let mismatches =
            mismatches.map(|it| format!("{} is {} here and {} there", it.parameter, it.local, it.remote));
        let parts = [
            list("", &self.causes, ", then ").map(|causes| causes.replace('_', " ")),
            self.variable.clone(),
            self.port.map(|port| format!("port {port}")),
            self.size.map(|bytes| format!("{} asked for", size(bytes))),
            self.timeout_s.map(|seconds| format!("waited {seconds} s")),
            self.remote_rank.map(|rank| format!("waited for rank {rank}")),
            self.link.map(|[local, remote]| format!("ranks {local} and {remote}")),
            self.unreachable.as_ref().map(|device| format!("cannot reach {device}")),
            self.expected_ranks.map(|ranks| format!("{ranks} ranks expected")),
            list("connected ", &self.connected, ", "),
            list("missing ", &self.missing, ", "),
            list("", &mismatches.collect::<Vec<_>>(), "; "),
            list("result ", &self.results, ", then "),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
    }
}
