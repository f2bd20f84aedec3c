//! The calls that `inject` sees, and what their arguments mean.
//!
//! Those of `table` are described in full, so that faults can change their buffers. Those of `standard` are the rest
//! of MPI and OpenSHMEM, as their headers declare them.

mod standard;
mod table;

use crate::names::UnknownName;

/// Whose call it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Api {
    /// MPI, in either ABI. Each call also has a `PMPI_` name.
    Mpi,
    /// Huawei's ACL, HCCL, Ascend SHMEM and MemFabric.
    Ascend,
    /// OpenSHMEM.
    OpenShmem,
    /// The CUDA driver. Each call may also have a `_v2` name.
    Cuda,
    /// The CUDA runtime, where it is a shared library.
    CudaRuntime,
    /// AMD's HIP runtime.
    Hip,
    /// AMD's HSA runtime, on which HIP and UCX rest.
    Hsa,
    /// NCCL, and RCCL, whose calls have the same names.
    Nccl,
}

/// What a call does, as far as the harness cares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// It concerns this rank, or this rank and one other.
    Local,
    /// All ranks make it, with arguments that agree.
    Collective,
    /// A collective allocation from the symmetric heap.
    SymmetricAlloc,
    /// It returns at once, and says whether there was something.
    Poll(Found),
    /// It only looks something up, or builds a local object. A loop of these is no progress.
    Query,
    /// It starts the stack.
    Start,
    /// It shuts the stack down.
    Finish,
    /// It gives the job up.
    Abort,
    /// It goes to a device's driver. It is counted, and can carry a fault, also when the stack makes it.
    Driver,
}

/// How a poll says that there was something.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Found {
    /// It stores nonzero through the argument at this place.
    Flag(usize),
    /// It returns another `int` than this.
    Unless(i32),
    /// It returns this `int`.
    When(i32),
    /// It does not, and stores the state of a communicator through the argument at this place. That is the same
    /// while all is well, and stays the same after an error.
    State(usize),
    /// It does not: only the program knows which value it waits for.
    Unknown,
}

/// What a call returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Returns {
    /// An `int` that is 0 for success.
    Status,
    /// A pointer that is null for failure.
    Pointer,
    /// Nothing that tells success from failure.
    Nothing,
    /// A `float` or a `double`, which comes back in a register of its own.
    Float,
}

/// The role of one argument. A buffer is as long as the next count and datatype, or size, say.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Arg {
    /// Of no concern.
    Other,
    /// Memory of the caller's.
    Buffer(Buffer),
    /// Where the call stores the address of the device memory that it allocates.
    NewDeviceBuffer,
    /// Where the call stores the address of the pinned host memory that it allocates.
    NewHostBuffer,
    /// An `int` number of elements.
    Count,
    /// A `size_t` number of elements of this many bytes.
    Elements(usize),
    /// A number of bytes.
    Size,
    /// An MPI datatype.
    Datatype,
    /// The root of a collective.
    Root,
    /// The other rank.
    Peer,
    /// A message tag.
    Tag,
    /// An MPI communicator.
    Comm,
    /// Where the call stores the communicator that it makes.
    NewComm,
    /// Where the call stores something else that the program goes on to use.
    Output,
    /// Where the call stores the request that it starts.
    NewRequest,
    /// A request that the call may complete.
    Request,
    /// A request, by value, that the call finds complete or not without freeing it.
    InspectedRequest,
    /// As many such requests as the argument before says.
    Requests,
    /// The window that the call reads or writes some time before the next synchronisation.
    Window,
    /// The window whose transfers the call completes.
    SyncedWindow,
}

/// How a call uses a buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Buffer {
    /// The call may write to it.
    pub written: bool,
    /// It holds one block for each rank of the communicator.
    pub per_rank: bool,
    /// Only the root has it.
    pub root_only: bool,
}

impl Arg {
    /// The argument's name in faults and reports.
    pub const fn label(self) -> &'static str {
        match self {
            Self::Count | Self::Elements(_) => "count",
            Self::Size => "size",
            Self::Datatype => "datatype",
            Self::Root => "root",
            Self::Peer => "peer",
            Self::Tag => "tag",
            _ => "argument",
        }
    }

    /// Whether the two are the same to a fault, which does not care how wide a count is.
    pub const fn same_role(self, other: Self) -> bool {
        matches!(
            (self, other),
            (Self::Count | Self::Elements(_), Self::Count | Self::Elements(_))
                | (Self::Size, Self::Size)
                | (Self::Datatype, Self::Datatype)
                | (Self::Root, Self::Root)
                | (Self::Peer, Self::Peer)
                | (Self::Tag, Self::Tag)
                | (Self::Comm, Self::Comm)
                | (Self::NewComm, Self::NewComm)
                | (Self::NewDeviceBuffer, Self::NewDeviceBuffer)
        )
    }

    /// The number in an argument register. The upper half of an `int`'s register is undefined.
    #[inline]
    pub const fn number(self, register: usize) -> i64 {
        match self {
            Self::Size | Self::Elements(_) => register as i64,
            _ => register as i32 as i64,
        }
    }
}

/// A call that can carry a fault, or end a round. Any of MPI and OpenSHMEM can be [named](Call::named).
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Call(u16);

macro_rules! declare_calls {
    ($($api:ident { $($variant:ident $name:literal $kind:expr, $returns:ident [$($arg:expr),*];)+ })+) => {
        enum Place {
            $($($variant,)+)+
        }

        #[allow(non_upper_case_globals)]
        impl Call {
            $($(#[doc = concat!("`", $name, "`.")] pub const $variant: Self = Self(Place::$variant as u16);)+)+
        }

        const DESCRIBED: &[Signature] = signatures! { $($api { $($name $kind, $returns [$($arg),*];)+ })+ };
    };
}

macro_rules! signatures {
    ($($api:ident { $($name:literal $kind:expr, $returns:ident [$($arg:expr),*];)* })+) => {{
        #[allow(unused_imports)]
        use $crate::call::{Api, Arg::*, Found::*, Kind::*, Returns, Signature};
        &[$($(Signature { name: $name, name_hash: $crate::call::hash($name), api: Api::$api, kind: $kind, returns: Returns::$returns, args: &[$($arg),*] },)*)+]
    }};
}
use serde_with::{DeserializeFromStr, SerializeDisplay};
use signatures;

#[derive(Clone, Copy)]
struct Signature {
    name: &'static str,
    name_hash: u32,
    api: Api,
    kind: Kind,
    returns: Returns,
    args: &'static [Arg],
}

/// FNV-1a, which must stay the same since records hold it.
const fn hash(name: &str) -> u32 {
    let (mut hash, mut at) = (0x811c_9dc5_u32, 0);
    while at < name.len() {
        hash = (hash ^ name.as_bytes()[at] as u32).wrapping_mul(0x0100_0193);
        at += 1;
    }
    hash
}

const COUNT: usize = DESCRIBED.len() + standard::CALLS.len();

static SIGNATURES: [Signature; COUNT] = {
    let (mut all, mut place) = ([DESCRIBED[0]; COUNT], 0);
    while place < COUNT {
        all[place] = match place.checked_sub(DESCRIBED.len()) {
            None => DESCRIBED[place],
            Some(place) => standard::CALLS[place],
        };
        place += 1;
    }
    all
};

const fn buffer(written: bool, per_rank: bool, root_only: bool) -> Arg {
    Arg::Buffer(Buffer { written, per_rank, root_only })
}
const IN: Arg = buffer(false, false, false);
const OUT: Arg = buffer(true, false, false);
const IN_EACH: Arg = buffer(false, true, false);
const OUT_EACH: Arg = buffer(true, true, false);
const ROOT_OUT: Arg = buffer(true, false, true);
const ROOT_IN_EACH: Arg = buffer(false, true, true);
const ROOT_OUT_EACH: Arg = buffer(true, true, true);

crate::with_call_table!(declare_calls);

impl Call {
    /// Every call, in order.
    pub const ALL: &'static [Self] = &{
        let (mut all, mut place) = ([Self(0); COUNT], 0);
        while place < COUNT {
            all[place] = Self(place as u16);
            place += 1;
        }
        all
    };

    /// Its place in [`Call::ALL`].
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Its symbol.
    pub const fn name(self) -> &'static str {
        SIGNATURES[self.index()].name
    }

    /// A number for its name that is the same in every release, as its place is not.
    #[inline]
    pub const fn name_hash(self) -> u32 {
        SIGNATURES[self.index()].name_hash
    }

    /// Whether all its arguments that matter are described, and not only those that a header tells.
    pub const fn is_described(self) -> bool {
        self.index() < DESCRIBED.len()
    }

    fn of_name(name: &str) -> Option<Self> {
        let (described, standard) = SIGNATURES.split_at(DESCRIBED.len());
        let place = described.iter().position(|call| call.name == name);
        let place = place
            .or_else(|| Some(described.len() + standard.binary_search_by_key(&name, |it| it.name).ok()?));
        place.map(|place| Self(place as u16))
    }

    /// The call that a symbol stands for, under its own name or its second. It allocates nothing.
    pub fn of_symbol(symbol: &str) -> Option<Self> {
        let second = |name: Option<&str>, api| name.and_then(Self::of_name).filter(|call| call.api() == api);
        Self::of_name(symbol)
            .or_else(|| second(symbol.strip_prefix('P'), Api::Mpi))
            .or_else(|| second(symbol.strip_suffix("_v2"), Api::Cuda))
    }

    /// The call that a user means by `text`.
    pub fn named(text: &str) -> Result<Self, UnknownName> {
        Self::of_symbol(text).map_or_else(|| text.parse(), Ok)
    }

    /// What goes before and after its name to give the other symbol that libraries export it under.
    pub const fn second_name(self) -> (&'static str, &'static str) {
        match self.api() {
            Api::Mpi => ("P", ""),
            Api::Cuda => ("", "_v2"),
            _ => ("", ""),
        }
    }

    /// Whose call it is.
    #[inline]
    pub const fn api(self) -> Api {
        SIGNATURES[self.index()].api
    }

    /// What it does.
    #[inline]
    pub const fn kind(self) -> Kind {
        SIGNATURES[self.index()].kind
    }

    /// What it returns.
    #[inline]
    pub const fn returns(self) -> Returns {
        SIGNATURES[self.index()].returns
    }

    /// The roles of its arguments, up to the last that matters.
    #[inline]
    pub const fn args(self) -> &'static [Arg] {
        SIGNATURES[self.index()].args
    }

    /// The place of its first argument with this role.
    pub const fn place_of(self, role: Arg) -> Option<usize> {
        let mut place = 0;
        while place < self.args().len() {
            if self.args()[place].same_role(role) {
                return Some(place);
            }
            place += 1;
        }
        None
    }

    /// Whether it stores a handle or an address that the program goes on to use.
    pub fn creates_something(self) -> bool {
        const MAKERS: [&str; 8] = ["_create", "dup", "_split", "_sub", "_merge", "_open", "lloc", "_init"];
        let of_mpi = self.api() == Api::Mpi && MAKERS.iter().any(|part| self.name().contains(part));
        let is_result =
            |arg: &Arg| matches!(arg, Arg::NewDeviceBuffer | Arg::NewHostBuffer | Arg::NewComm | Arg::Output);
        of_mpi || self.args().iter().any(is_result)
    }

    /// Whether its result tells success from failure.
    pub const fn can_fail(self) -> bool {
        matches!(self.returns(), Returns::Status | Returns::Pointer)
    }

    /// Whether it returns at once, and says whether there was something.
    #[inline]
    pub const fn is_poll(self) -> bool {
        matches!(self.kind(), Kind::Poll(_))
    }

    /// Whether all ranks must make it alike.
    pub const fn is_collective(self) -> bool {
        matches!(self.kind(), Kind::Collective | Kind::SymmetricAlloc)
    }
}

impl std::fmt::Display for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

impl std::fmt::Debug for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

impl std::str::FromStr for Call {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::of_name(text).ok_or_else(|| UnknownName::new("call", text, SIGNATURES.iter().map(|it| it.name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_call_is_found_by_its_name() {
        assert!(Call::ALL.iter().all(|call| Call::of_symbol(call.name()) == Some(*call)));
    }

    #[test]
    fn every_buffer_has_a_length() {
        for call in Call::ALL {
            for (place, _) in call.args().iter().enumerate().filter(|(_, arg)| matches!(arg, Arg::Buffer(_)))
            {
                let after = &call.args()[place..];
                let typed = after.contains(&Arg::Count) && after.contains(&Arg::Datatype);
                assert!(
                    typed || after.iter().any(|arg| matches!(arg, Arg::Size | Arg::Elements(_))),
                    "{call}"
                );
            }
        }
    }
}
