//! The symbols that programs bind to: those of the described calls. The rest go through [stubs](crate::stubs).

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::call::{Arg, Call, Property};
use rankle_protocol::event::give_up;

use crate::intercept::intercept;
use crate::thread::Errno;
use crate::{Words, resolve, with_words};

/// Which of a call's symbols the program is bound to. The call goes on to the next definition of that very symbol, so
/// that profiling layers and a stack's own hooks keep working.
#[derive(Clone, Copy)]
pub enum SymbolBinding {
    /// The dynamic linker bound its name.
    Name,
    /// The dynamic linker bound its second name, such as the `PMPI_` one that Fortran bindings use.
    SecondName,
    /// The dynamic linker bound MPI 4's form with large counts, such as `MPI_Send_c`.
    Large,
    /// Likewise, its `PMPI_` name.
    SecondLarge,
}

#[inline(never)]
fn enter(mut call: Call, binding: SymbolBinding, known: &AtomicUsize, words: &mut Words) -> usize {
    let mut target = known.load(Relaxed);
    if target == 0 {
        target = find(call, binding);
        known.store(target, Relaxed);
    }
    if matches!(binding, SymbolBinding::Large | SymbolBinding::SecondLarge) && has_large_count(call, words) {
        // Faults and the journal take a count for an `int`, so this one goes by its own name.
        let (_errno, name) = (Errno::save(), symbol(call, binding));
        let large = Call::of_symbol(&name).filter(|_| resolve::next(&name).is_some());
        call = large.unwrap_or_else(|| give_up(&format!("this MPI has no {name}")));
    }
    intercept(call, words, |words| {
        // SAFETY: the target is the function that the program meant to call, and a C function
        // ignores the words past its last argument.
        unsafe { if call.is_mpi() { forward_to_mpi(target, words) } else { forward(target, words) } }
    })
}

#[cold]
fn find(call: Call, binding: SymbolBinding) -> usize {
    let (_errno, name) = (Errno::save(), symbol(call, binding));
    // mpi4py takes the large form wherever a weak reference finds one, and now finds ours.
    let found = resolve::next(&name).or_else(|| resolve::next(name.strip_suffix("_c")?));
    found.unwrap_or_else(|| give_up(&format!("no loaded library has {name}"))) as usize
}

#[cold]
fn symbol(call: Call, binding: SymbolBinding) -> String {
    let (prefix, suffix) = match binding {
        SymbolBinding::SecondName if call.has(Property::ProfilingName) => ("P", ""),
        SymbolBinding::SecondName => ("", "_v2"),
        SymbolBinding::Large => ("", "_c"),
        SymbolBinding::SecondLarge => ("P", "_c"),
        SymbolBinding::Name => ("", ""),
    };
    format!("{prefix}{call}{suffix}")
}

fn has_large_count(call: Call, words: &Words) -> bool {
    call.args().iter().zip(words).any(|(arg, word)| *arg == Arg::Count && arg.number(*word) != *word as i64)
}

macro_rules! define_forward {
    ($name:ident [$($word:ident)+]) => {
        unsafe fn $name(target: usize, &[$($word,)+ ..]: &Words) -> usize {
            type Function = unsafe extern "C-unwind" fn($($word: usize),+) -> usize;
            // SAFETY: the caller vouches for the target.
            unsafe { std::mem::transmute::<usize, Function>(target)($($word),+) }
        }
    };
}
with_words!(define_forward! { forward });
// No call of MPI has more arguments, and each word that is passed costs time.
define_forward! { forward_to_mpi [a b c d e f g h i j k l m] }

macro_rules! define_wrapper {
    ($(#[$export:meta])? $variant:ident $binding:ident [$($word:ident)+]) => {
        $(#[$export])?
        extern "C-unwind" fn wrapper($($word: usize),+) -> usize {
            static TARGET: AtomicUsize = AtomicUsize::new(0);
            enter(Call::$variant, SymbolBinding::$binding, &TARGET, &mut [$($word),+])
        }
    };
}

macro_rules! export_second_name {
    ([ProfilingName $($rest:tt)*] $variant:ident $name:literal) => {
        const _: () = {
            with_words!(define_wrapper! { #[unsafe(export_name = concat!("P", $name))] $variant SecondName });
        };
    };
    ([VersionedName $($rest:tt)*] $variant:ident $name:literal) => {
        const _: () = {
            with_words!(
                define_wrapper! { #[unsafe(export_name = concat!($name, "_v2"))] $variant SecondName }
            );
        };
    };
    ($($without_one:tt)+) => {};
}

/// What a stack's `calls.rs` means in this library.
macro_rules! calls {
    ($($properties:tt { $($variant:ident $name:literal $kind:expr, $returns:ident [$($arg:expr),*];)+ })+) => {
        $($(
            const _: () = {
                with_words!(define_wrapper! { #[unsafe(export_name = $name)] $variant Name });
            };
            export_second_name!($properties $variant $name);
        )+)+
    };
}
include!(concat!(env!("OUT_DIR"), "/calls.rs"));

macro_rules! export_large_forms {
    ($($variant:ident $name:literal),+) => {$(
        const _: () = {
            with_words!(define_wrapper! { #[unsafe(export_name = concat!("MPI_", $name, "_c"))] $variant Large });
        };
        const _: () = {
            with_words!(define_wrapper! { #[unsafe(export_name = concat!("PMPI_", $name, "_c"))] $variant SecondLarge });
        };
    )+};
}
// Only those that take no array of counts, so that the plain form can stand in where an MPI has no other.
export_large_forms! {
    MpiSend "Send", MpiSsend "Ssend", MpiBsend "Bsend", MpiRsend "Rsend", MpiIsend "Isend",
    MpiIssend "Issend", MpiIbsend "Ibsend", MpiIrsend "Irsend", MpiRecv "Recv", MpiIrecv "Irecv",
    MpiSendrecv "Sendrecv", MpiSendrecvReplace "Sendrecv_replace", MpiMrecv "Mrecv", MpiBcast "Bcast",
    MpiIbcast "Ibcast", MpiReduce "Reduce", MpiIreduce "Ireduce", MpiAllreduce "Allreduce",
    MpiIallreduce "Iallreduce", MpiScan "Scan", MpiIscan "Iscan", MpiExscan "Exscan", MpiIexscan "Iexscan",
    MpiReduceScatterBlock "Reduce_scatter_block", MpiIreduceScatterBlock "Ireduce_scatter_block",
    MpiGather "Gather", MpiIgather "Igather", MpiScatter "Scatter", MpiIscatter "Iscatter",
    MpiAllgather "Allgather", MpiIallgather "Iallgather", MpiAlltoall "Alltoall", MpiIalltoall "Ialltoall",
    MpiPut "Put", MpiGet "Get", MpiAccumulate "Accumulate", MpiRput "Rput", MpiRget "Rget",
    MpiWinCreate "Win_create", MpiWinAllocate "Win_allocate", MpiWinAllocateShared "Win_allocate_shared"
}
