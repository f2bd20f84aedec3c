//! Virtual hosts: nodes made of namespaces, within a job's sandbox.
//!
//! As in a cluster, there are two networks. The launcher reaches its daemons over one, and the ranks
//! talk over the other, the fabric, whose links a fault can break.

mod enter;
mod links;
mod switch;

use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
pub use enter::{FOLDER_VARIABLE, run_as_ssh, run_on};
use links::Links;
use rankle_protocol::layout::JobDir;
use rankle_protocol::node::{ENTER_HOST, FABRIC, VirtualHosts};
use rankle_protocol::plan::{Namespace, Plan};
use rustix::mount::mount_bind;
use rustix::thread::{CapabilitySet, UnshareFlags};

use crate::interface::Interface;
use crate::{process, sandbox};

const MANAGEMENT: &str = "manage0";
const LAUNCHER_NAME: &str = "launcher";
/// The namespaces that all processes of a host share. Each login creates its own UTS and mount namespaces.
const NAMESPACES: [&str; 2] = ["net", "ipc"];

/// Makes TCP give up on a silent peer within 7 s instead of 15 minutes (or 2 hours when idle), so that a job can show
/// how the stack reacts.
const TCP_SETTINGS: [(&str, &str); 5] = [
    ("tcp_retries2", "3"),
    ("tcp_syn_retries", "1"),
    ("tcp_keepalive_time", "1"),
    ("tcp_keepalive_intvl", "1"),
    ("tcp_keepalive_probes", "2"),
];

fn address(interface: &str, port: u32) -> Ipv4Addr {
    Ipv4Addr::new(10, 77, u8::from(interface == FABRIC), port as u8 + 1)
}

/// The hosts of a running job.
pub struct Cluster(Arc<Mutex<Links>>);

impl Cluster {
    /// Makes the hosts, and starts their switches.
    pub fn start(job: &JobDir, plan: &Plan, hosts: &VirtualHosts, shim: &Path) -> Result<Self> {
        let has = |namespace| plan.namespaces.contains(&namespace) && !plan.contained;
        ensure!(has(Namespace::Network), "the job has no network namespace");
        ensure!(has(Namespace::Mount), "the job has no mount namespace, as when its files are in /dev/shm");
        fs::create_dir(&hosts.folder)?;
        std::os::unix::fs::symlink(shim, hosts.folder.join(ENTER_HOST))?;
        sandbox::unshare(UnshareFlags::NEWUTS, "UTS")?;
        process::set_host_name(LAUNCHER_NAME)?;
        publish_names(hosts).context("cannot give the hosts names")?;

        let (mut management, mut fabric) = (Vec::new(), Vec::new());
        for host in 0..hosts.count {
            // Use a thread, which can enter other namespaces and need not return from them.
            let made = std::thread::scope(|scope| scope.spawn(|| make_host(&hosts.folder, host)).join());
            let [managed, linked] = made.map_err(|_| anyhow!("a thread panicked"))??;
            management.push(managed);
            fabric.push(linked);
        }
        management.push(Interface::create(MANAGEMENT, address(MANAGEMENT, hosts.count))?);
        if has(Namespace::User) {
            let_children_enter().context("cannot let the launcher enter the hosts")?;
        }

        let links = Arc::new(Mutex::new(Links::new(job, plan, hosts.count)));
        let of_switch = links.clone();
        switch::start(management, |_, _, _| true)?;
        switch::start(fabric, move |ports, ends, frame| {
            of_switch.lock().unwrap_or_else(PoisonError::into_inner).carry(ports, ends, frame)
        })?;
        Ok(Self(links))
    }

    /// Records how many bytes the links carried, and which link faults never fired.
    pub fn finish(self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).finish();
    }
}

fn make_host(folder: &Path, host: u32) -> Result<[Interface; 2]> {
    sandbox::unshare(UnshareFlags::NEWNET | UnshareFlags::NEWIPC, "network")?;
    sandbox::bring_up_loopback()?;
    let name = VirtualHosts::name(host);
    for namespace in NAMESPACES {
        let file = folder.join(format!("{name}.{namespace}"));
        File::create(&file)?;
        mount_bind(format!("/proc/thread-self/ns/{namespace}"), &file)
            .with_context(|| format!("cannot keep the namespaces of {name}"))?;
    }
    // The host's /dev/shm lies within the job's, so that the size limit applies and leftover files are found.
    fs::create_dir(Path::new("/dev/shm").join(&name))?;
    for (setting, value) in TCP_SETTINGS {
        fs::write(format!("/proc/sys/net/ipv4/{setting}"), value)
            .with_context(|| format!("cannot set {setting} on {name}"))?;
    }
    // IPv6 discovery packets would count as traffic. The write fails if the kernel has no IPv6.
    let _ = fs::write("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
    let create = |interface| Interface::create(interface, address(interface, host));
    let linked = create(FABRIC)?;
    Ok([create(MANAGEMENT)?, linked])
}

fn publish_names(hosts: &VirtualHosts) -> Result<()> {
    let mut lines = vec![
        "127.0.0.1 localhost\n".to_owned(),
        format!("{} {LAUNCHER_NAME}\n", address(MANAGEMENT, hosts.count)),
    ];
    let line = |host| format!("{} {}\n", address(FABRIC, host), VirtualHosts::name(host));
    lines.extend((0..hosts.count).map(line));
    let file = hosts.folder.join("names");
    fs::write(&file, lines.concat())?;
    mount_bind(&file, "/etc/hosts")?;
    // Hide nscd, which would answer name lookups instead of that file.
    let cache = Path::new("/var/run/nscd");
    if cache.is_dir() { sandbox::make_private(cache) } else { Ok(()) }
}

/// Makes CAP_SYS_ADMIN ambient. An ordinary user would otherwise lose it at the next `exec`.
fn let_children_enter() -> rustix::io::Result<()> {
    let mut sets = rustix::thread::capabilities(None)?;
    sets.inheritable |= CapabilitySet::SYS_ADMIN;
    rustix::thread::set_capabilities(None, sets)?;
    rustix::thread::configure_capability_in_ambient_set(CapabilitySet::SYS_ADMIN, true)
}
