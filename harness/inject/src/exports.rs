//! The symbols that programs bind to.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use rankle_protocol::call::{Arg, Call};
use rankle_protocol::event::give_up;

use crate::intercept::intercept;
use crate::{Words, resolve};

/// How a program came to a call. Each way leads on to where it would have led without us, so that
/// profiling layers and a stack's own hooks keep working.
#[derive(Clone, Copy)]
pub enum Door {
    /// The dynamic linker bound its name.
    Name,
    /// The dynamic linker bound its second name, such as the `PMPI_` one that Fortran bindings use.
    SecondName,
    /// The program asked a library for it at run time.
    Lookup,
    /// It asked again and found another function, as a driver has for each of a call's two names.
    SecondLookup,
    /// The dynamic linker bound MPI 4's form with large counts, such as `MPI_Send_c`.
    Large,
    /// Likewise, its `PMPI_` name.
    SecondLarge,
}

static TARGETS: [[AtomicUsize; 6]; Call::ALL.len()] =
    [const { [const { AtomicUsize::new(0) }; 6] }; Call::ALL.len()];

/// What to hand a program that looked `call` up and found `real`.
pub fn wrap_lookup(call: Call, real: *mut c_void) -> *mut c_void {
    let mut doors = [Door::Lookup, Door::SecondLookup].into_iter().zip(&LOOKUP_WRAPPERS[call as usize]);
    let free = doors.find(|(door, _)| {
        let first =
            TARGETS[call as usize][*door as usize].compare_exchange(0, real as usize, Relaxed, Relaxed);
        first.is_ok() || first == Err(real as usize)
    });
    free.map_or(real, |(_, wrapper)| wrapper.load(Relaxed))
}

#[inline(never)]
fn enter(call: Call, door: Door, words: &mut Words) -> usize {
    if matches!(door, Door::Large | Door::SecondLarge) && has_large_count(call, words) {
        // Faults and the journal take a count for an `int`, so this one goes by unseen.
        let name = symbol(call, door);
        let target = resolve::next(&name).unwrap_or_else(|| give_up(&format!("this MPI has no {name}")));
        // SAFETY: as below.
        return unsafe { forward(target as usize, words) };
    }
    let known = &TARGETS[call as usize][door as usize];
    let mut target = known.load(Relaxed);
    if target == 0 {
        let name = symbol(call, door);
        // mpi4py takes the large form wherever a weak reference finds one, and now finds ours.
        let found = resolve::next(&name).or_else(|| resolve::next(name.strip_suffix("_c")?));
        target = found.unwrap_or_else(|| give_up(&format!("no loaded library has {name}"))) as usize;
        known.store(target, Relaxed);
    }
    intercept(call, words, |words| {
        // SAFETY: the target is the function that the program meant to call, and a C function
        // ignores the words past its last argument.
        unsafe { forward(target, words) }
    })
}

#[cold]
fn symbol(call: Call, door: Door) -> String {
    let (prefix, suffix) = match door {
        Door::SecondName => call.second_name(),
        Door::Large => ("", "_c"),
        Door::SecondLarge => ("P", "_c"),
        _ => ("", ""),
    };
    format!("{prefix}{call}{suffix}")
}

fn has_large_count(call: Call, words: &Words) -> bool {
    call.args().iter().zip(words).any(|(arg, word)| *arg == Arg::Count && arg.number(*word) != *word as i64)
}

macro_rules! with_words {
    ($consumer:ident! { $($context:tt)* }) => {
        $consumer! { $($context)* [a b c d e f g h i j k l m n o p q r s t u v] }
    };
}

macro_rules! define_forward {
    ([$($word:ident)+]) => {
        unsafe fn forward(target: usize, &[$($word),+]: &Words) -> usize {
            type Function = unsafe extern "C" fn($($word: usize),+) -> usize;
            // SAFETY: the caller vouches for the target.
            unsafe { std::mem::transmute::<usize, Function>(target)($($word),+) }
        }
    };
}
with_words!(define_forward! {});

macro_rules! define_wrapper {
    ($(#[$export:meta])? $variant:ident $door:ident [$($word:ident)+]) => {
        $(#[$export])?
        extern "C" fn wrapper($($word: usize),+) -> usize {
            enter(Call::$variant, Door::$door, &mut [$($word),+])
        }
    };
}

macro_rules! export_second_name {
    (Mpi $variant:ident $name:literal) => {
        const _: () = {
            with_words!(define_wrapper! { #[unsafe(export_name = concat!("P", $name))] $variant SecondName });
        };
    };
    (Cuda $variant:ident $name:literal) => {
        const _: () = {
            with_words!(
                define_wrapper! { #[unsafe(export_name = concat!($name, "_v2"))] $variant SecondName }
            );
        };
    };
    ($($other_api:tt)+) => {};
}

macro_rules! lookup_wrapper {
    ($variant:ident $door:ident) => {{
        with_words!(define_wrapper! { $variant $door });
        AtomicPtr::new(wrapper as *mut c_void)
    }};
}

macro_rules! export_calls {
    ($($api:ident { $($variant:ident $name:literal $kind:expr, $returns:ident [$($arg:expr),*];)+ })+) => {
        $($(
            const _: () = {
                with_words!(define_wrapper! { #[unsafe(export_name = $name)] $variant Name });
            };
            export_second_name!($api $variant $name);
        )+)+

        static LOOKUP_WRAPPERS: [[AtomicPtr<c_void>; 2]; Call::ALL.len()] =
            [$($([lookup_wrapper!($variant Lookup), lookup_wrapper!($variant SecondLookup)],)+)+];
    };
}
rankle_protocol::with_call_table!(export_calls);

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
