//! Reads from `/proc` the state of the processes and threads below a rank supervisor.

use std::io::Read;

use procfs::process::{Process, Task};
use rankle_protocol::plan::Plan;

/// The rank's processes. The rank supervisor is a subreaper, so none escapes.
pub fn processes(plan: &Plan) -> Vec<Process> {
    crate::wrapper::rank_processes(plan).into_iter().flat_map(|id| Process::new(id as i32)).collect()
}

/// One thread at one moment.
#[derive(Debug, Clone, Copy)]
pub struct Thread {
    pub id: u32,
    /// The state letter of `/proc/PID/stat`, such as `R` for running and `S` for sleeping.
    pub state: char,
    /// Its CPU time in hundredths of a second.
    pub ticks: u64,
    /// The number of voluntary context switches.
    pub sleeps: u64,
    /// The blocking system call that the thread is in, if there is one and the kernel reveals it.
    pub blocked: Option<Blocked>,
}

/// A system call in which a thread is asleep.
#[derive(Debug, Clone, Copy)]
pub struct Blocked {
    pub name: &'static str,
    pub until: Until,
}

/// What ends a wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Until {
    /// The other end of a socket acts.
    Peer,
    /// Another thread or process acts on a lock, a pipe or a set of descriptors.
    Event,
    /// A child ends, or a signal arrives that the thread waits for.
    Child,
    /// A descriptor is ready, or else time is up. Event loops idle like this.
    DescriptorOrTime,
    /// A lock becomes free, or a timeout expires. Some programs sleep this way.
    LockOrTime,
    /// Time passes.
    Time,
}

pub fn threads_of(process: &Process) -> Vec<Thread> {
    let thread = |task: Task| {
        let (stat, status) = (task.stat().ok()?, task.status().ok()?);
        let mut system_call = String::new();
        let file = process.open_relative(format!("task/{}/syscall", task.tid));
        let _ = file.map(|mut file| file.read_to_string(&mut system_call));
        Some(Thread {
            id: task.tid as u32,
            state: stat.state,
            ticks: stat.utime + stat.stime,
            sleeps: status.voluntary_ctxt_switches.unwrap_or(0),
            blocked: blocked_in(&system_call, || task.children().is_ok_and(|it| !it.is_empty())),
        })
    };
    let threads = process.tasks().into_iter().flatten().flatten().filter_map(thread);
    threads.filter(|thread| !['Z', 'X'].contains(&thread.state)).collect()
}

/// Parses a line of `/proc/PID/syscall`, which has the number of the system call and its arguments.
fn blocked_in(line: &str, has_children: impl Fn() -> bool) -> Option<Blocked> {
    use Until::*;
    let mut words = line.split_whitespace();
    let number: libc::c_long = words.next()?.parse().ok()?;
    let arguments =
        Vec::from_iter(words.flat_map(|word| u64::from_str_radix(word.trim_start_matches("0x"), 16)));
    let has_time = |place: usize| arguments.get(place).is_some_and(|pointer| *pointer != 0);
    let has_milliseconds = |place: usize| arguments.get(place).is_some_and(|time| *time as i32 >= 0);
    let on_descriptors =
        |count: usize, is_timed: bool| match (arguments.get(count).map(|it| *it as u32), is_timed) {
            (Some(0), _) => Time,
            (_, true) => DescriptorOrTime,
            (_, false) => Event,
        };
    let (name, until) = match number {
        libc::SYS_recvfrom | libc::SYS_recvmsg | libc::SYS_recvmmsg => ("recv", Peer),
        libc::SYS_sendto | libc::SYS_sendmsg | libc::SYS_sendmmsg => ("send", Peer),
        libc::SYS_accept | libc::SYS_accept4 => ("accept", Peer),
        libc::SYS_connect => ("connect", Peer),
        libc::SYS_read | libc::SYS_readv => ("read", Event),
        libc::SYS_write | libc::SYS_writev => ("write", Event),
        libc::SYS_openat => ("open", Event),
        libc::SYS_flock => ("flock", Event),
        libc::SYS_fcntl => ("fcntl", Event),
        libc::SYS_msgrcv => ("msgrcv", Event),
        libc::SYS_msgsnd => ("msgsnd", Event),
        libc::SYS_semop => ("semop", Event),
        libc::SYS_semtimedop => ("semop", if has_time(3) { LockOrTime } else { Event }),
        libc::SYS_mq_timedreceive => ("mq_receive", if has_time(4) { LockOrTime } else { Event }),
        libc::SYS_futex => ("futex", if has_time(3) { LockOrTime } else { Event }),
        libc::SYS_ppoll => ("poll", on_descriptors(1, has_time(2))),
        libc::SYS_pselect6 => ("select", on_descriptors(0, has_time(4))),
        libc::SYS_epoll_pwait => ("epoll_wait", on_descriptors(2, has_milliseconds(3))),
        libc::SYS_epoll_pwait2 => ("epoll_wait", on_descriptors(2, has_time(3))),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => ("poll", on_descriptors(1, has_milliseconds(2))),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => ("select", on_descriptors(0, has_time(4))),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => ("epoll_wait", on_descriptors(2, has_milliseconds(3))),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_pause => ("pause", Time),
        libc::SYS_wait4 | libc::SYS_waitid => ("wait", Child),
        libc::SYS_rt_sigtimedwait => ("sigwait", if has_time(2) { LockOrTime } else { Child }),
        libc::SYS_rt_sigsuspend => ("sigsuspend", if has_children() { Child } else { Time }),
        libc::SYS_nanosleep | libc::SYS_clock_nanosleep => ("sleep", Time),
        // The kernel restarts only waits that have a timeout in this way.
        libc::SYS_restart_syscall => ("poll", LockOrTime),
        _ => return None,
    };
    Some(Blocked { name, until })
}
