//! The calls that `inject` sees, and what their arguments mean.

mod table;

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
    /// It returns at once, and stores nonzero through argument `found` if there was something.
    Poll {
        /// The place of that argument.
        found: usize,
    },
    /// It starts the stack.
    Start,
    /// It shuts the stack down.
    Finish,
    /// It gives the job up.
    Abort,
    /// It goes to a device's driver. It is counted, and can carry a fault, also when the stack makes it.
    Driver,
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

macro_rules! declare_calls {
    ($($api:ident { $($variant:ident $name:literal $kind:expr, $returns:ident [$($arg:expr),*];)+ })+) => {
        crate::named_enum! {
            /// A call that can carry a fault, or end a round.
            #[non_exhaustive]
            pub enum Call as "call" {
                $($($variant = $name,)+)+
            }
        }

        const SIGNATURES: &[Signature] = {
            use {Arg::*, Kind::*};
            &[$($(Signature { api: Api::$api, kind: $kind, returns: Returns::$returns, args: &[$($arg),*] },)+)+]
        };
    };
}

struct Signature {
    api: Api,
    kind: Kind,
    returns: Returns,
    args: &'static [Arg],
}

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
    /// The call that a symbol stands for, under its own name or its second. It allocates nothing.
    pub fn of_symbol(symbol: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|call| {
            let (prefix, suffix) = call.second_name();
            let inner = symbol.strip_prefix(prefix).and_then(|rest| rest.strip_suffix(suffix));
            call.name() == symbol || inner == Some(call.name())
        })
    }

    /// The call that a user means by `text`.
    pub fn named(text: &str) -> Result<Self, crate::names::UnknownName> {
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
        SIGNATURES[self as usize].api
    }

    /// What it does.
    #[inline]
    pub const fn kind(self) -> Kind {
        SIGNATURES[self as usize].kind
    }

    /// What it returns.
    #[inline]
    pub const fn returns(self) -> Returns {
        SIGNATURES[self as usize].returns
    }

    /// The roles of its arguments, up to the last that matters.
    #[inline]
    pub const fn args(self) -> &'static [Arg] {
        SIGNATURES[self as usize].args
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
        of_mpi || self.args().iter().any(|arg| matches!(arg, Arg::NewDeviceBuffer | Arg::NewHostBuffer))
    }

    /// Whether all ranks must make it alike.
    pub const fn is_collective(self) -> bool {
        matches!(self.kind(), Kind::Collective | Kind::SymmetricAlloc)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
