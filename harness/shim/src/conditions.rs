//! Applies the faults that hold from the start of a job, such as an occupied port.
//!
//! None needs undoing, since each ends with the rank supervisor or with the job's namespaces.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use rankle_protocol::event::{Event, EventLog};
use rankle_protocol::fault::{Condition, HARMLESS_RECEIPT, MISSING_ADDRESS, MISSING_INTERFACE, Template};
use rankle_protocol::layout::{JobDir, write_json};
use rankle_protocol::node::{Placement, VISIBLE_DEVICES, refresh};
use rankle_protocol::plan::Plan;
use rankle_protocol::units::{Bytes, Rank};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};
use rustix::process::{Resource, Rlimit};

use crate::{process, status_sync};

#[derive(Default)]
pub struct AppliedConditions {
    pub absent: bool,
    pub ports: Vec<OwnedFd>,
}

/// Applies the rank's conditions, and waits until those that other ranks hold for it are in place.
pub fn set_up(
    job: &JobDir,
    plan: &Plan,
    rank: Rank,
    spawned_by: Option<Rank>,
    command: &mut Command,
    events: &EventLog,
) -> Result<AppliedConditions> {
    let mut applied = AppliedConditions::default();
    // The job supervisor applies the faults that break links.
    let ours = plan.faults_on(rank).filter(|(_, fault)| !fault.breaks_link());
    for (fault, spec) in ours {
        let Some(condition) = spec.condition() else { continue };
        let done =
            if spec.harmless { Ok(HARMLESS_RECEIPT.into()) } else { apply(condition, command, &mut applied) };
        events.emit(&match done {
            Ok(detail) => Event::Receipt { fault, detail },
            Err(error) => Event::Misfire { fault, reason: format!("{error:#}") },
        });
    }
    write_json(&job.rank(rank).started(), &placement(plan, spawned_by))?;

    let port_faults = plan.faults.iter().filter(|fault| fault.port().is_some());
    for holder in port_faults.filter_map(|fault| fault.rank) {
        wait_for(job, &job.rank(holder).started());
    }
    Ok(applied)
}

/// Waits until another rank, perhaps on another node, has created `file`, or until the job is over.
pub fn wait_for(job: &JobDir, file: &Path) {
    let mut pause = Duration::from_millis(2);
    while !file.exists() && !status_sync::is_over(job) {
        std::thread::sleep(pause);
        pause = Duration::from_millis(50).min(2 * pause);
        file.parent().into_iter().for_each(refresh);
    }
}

pub fn node_name(plan: &Plan) -> String {
    plan.node_variable.as_ref().and_then(|name| std::env::var(name).ok()).unwrap_or_else(process::host_name)
}

fn placement(plan: &Plan, spawned_by: Option<Rank>) -> Placement {
    let binding = |name: &&str| {
        let value = plan.env.get(*name).cloned().or_else(|| std::env::var(name).ok())?;
        Some(format!("{name}={value}"))
    };
    Placement { node: node_name(plan), visible_devices: VISIBLE_DEVICES.iter().find_map(binding), spawned_by }
}

fn apply(condition: &Condition, command: &mut Command, applied: &mut AppliedConditions) -> Result<String> {
    let mut name = |template: &Template, name: &str| {
        let value = template.value.replace("{}", name);
        command.env(&template.variable, &value);
        format!("{}={value}", template.variable)
    };
    Ok(match condition {
        Condition::PortBound(port) => occupy(*port, false, applied)?,
        Condition::PortSilent(port) => occupy(*port, true, applied)?,
        Condition::MissingInterface(template) => name(template, MISSING_INTERFACE),
        Condition::MissingAddress(template) => {
            ensure!(
                UdpSocket::bind((MISSING_ADDRESS, 0)).is_err(),
                "this machine can bind {MISSING_ADDRESS}"
            );
            name(template, MISSING_ADDRESS)
        }
        Condition::Env(variable, value) => {
            command.env(variable, value);
            format!("{variable}={value}")
        }
        Condition::SmallShm(size) => {
            let shm = rustix::fs::statvfs("/dev/shm")?;
            let actual = Bytes(shm.f_blocks * shm.f_frsize);
            ensure!(actual.0 < size.0 + shm.f_frsize, "/dev/shm holds {}", actual.rounded());
            format!("/dev/shm holds {}", actual.rounded())
        }
        Condition::FewDescriptors(limit) => {
            let most = rustix::process::getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
            ensure!(*limit <= most, "the limit is already {most}");
            // Lower the hard limit too, or the stack would raise the soft one again.
            let few = Rlimit { current: Some(*limit), maximum: Some(*limit) };
            // SAFETY: the closure makes one system call, and allocates nothing.
            unsafe { command.pre_exec(move || Ok(rustix::process::setrlimit(Resource::Nofile, few)?)) };
            format!("at most {limit} descriptors")
        }
        Condition::Absent => {
            applied.absent = true;
            "the rank was not started".into()
        }
        other => anyhow::bail!("{other} is not supported"),
    })
}

fn occupy(port: u16, listen: bool, applied: &mut AppliedConditions) -> Result<String> {
    for address in [SocketAddr::from((Ipv4Addr::UNSPECIFIED, port)), (Ipv6Addr::UNSPECIFIED, port).into()] {
        // A connection in TIME_WAIT makes the first bind fail, but would not stop the stack, so retry with
        // SO_REUSEADDR.
        match bind(address, false, listen).or_else(|_| bind(address, true, listen)) {
            Ok(socket) => applied.ports.push(socket),
            // Another rank's supervisor holds the port already.
            Err(Errno::ADDRINUSE) => {}
            Err(_) if address.is_ipv6() => {}
            Err(error) => anyhow::bail!("cannot bind port {port}: {}", io::Error::from(error)),
        }
    }
    Ok(format!("port {port} is {}", if listen { "listening, and silent" } else { "bound" }))
}

fn bind(address: SocketAddr, reuse: bool, listen: bool) -> rustix::io::Result<OwnedFd> {
    let family = if address.is_ipv6() { AddressFamily::INET6 } else { AddressFamily::INET };
    let socket = rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    if address.is_ipv6() {
        sockopt::set_ipv6_v6only(&socket, true)?;
    }
    sockopt::set_socket_reuseaddr(&socket, reuse)?;
    rustix::net::bind(&socket, &address)?;
    if listen {
        rustix::net::listen(&socket, 1024)?;
    }
    sockopt::set_socket_reuseaddr(&socket, false)?;
    Ok(socket)
}
