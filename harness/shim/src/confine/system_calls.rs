//! A seccomp filter for the system calls that can escape namespaces.

use std::collections::BTreeMap;

use anyhow::Result;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// On x86-64, each system call also has an x32 number, which has this bit set.
const X32: i64 = 0x4000_0000;

/// Installs the filter for this thread and all that it starts, and sets `no_new_privs`.
pub fn filter() -> Result<()> {
    // SAFETY: with a null name, this call takes no pointer. A kernel without keyrings fails it, and has none to hide.
    unsafe { libc::syscall(libc::SYS_keyctl, libc::KEYCTL_JOIN_SESSION_KEYRING, 0_usize) };

    let to_hypervisor =
        SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::AF_VSOCK as u64)?;
    let refused = [
        // Keyrings hold the user's tickets and keys.
        (libc::SYS_keyctl, vec![]),
        (libc::SYS_add_key, vec![]),
        (libc::SYS_request_key, vec![]),
        (libc::SYS_syslog, vec![]),
        (libc::SYS_socket, vec![SeccompRule::new(vec![to_hypervisor])?]),
        // io_uring can create sockets without passing this filter.
        (libc::SYS_io_uring_setup, vec![]),
    ];
    let both = refused.into_iter().flat_map(|(call, rules)| [(call, rules.clone()), (call | X32, rules)]);
    let (refusal, architecture) =
        (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH.try_into()?);
    let filter = SeccompFilter::new(BTreeMap::from_iter(both), SeccompAction::Allow, refusal, architecture)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
