//! The variables by which the ranks of a program with no MPI find each other. They are those of `torchrun`.

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use rankle_protocol::event::give_up;
use rankle_protocol::layout::{JobDir, read_json, write_json};
use rankle_protocol::node::{VirtualHosts, node_of};
use rankle_protocol::plan::{Plan, Rendezvous};
use rankle_protocol::units::Rank;

use crate::{conditions, process};

pub fn variables(plan: &Plan, rank: Rank) -> Vec<(String, String)> {
    let Some(rendezvous) = &plan.rendezvous else { return Vec::new() };
    let (host, port) = master_address(plan, rendezvous, rank)
        .unwrap_or_else(|error| give_up(&format!("rank {rank} cannot learn where the ranks meet: {error}")));
    let variables = [
        ("RANK", rank.to_string()),
        ("LOCAL_RANK", local_rank(plan, rank).to_string()),
        ("WORLD_SIZE", plan.ranks.to_string()),
        ("MASTER_ADDR", host),
        ("MASTER_PORT", port.to_string()),
    ];
    variables.map(|(name, value)| (name.to_owned(), value)).into()
}

/// Returns the master's address and port. Only rank 0 knows its node and a free port there, so it writes them to a
/// file that the others wait for.
fn master_address(plan: &Plan, rendezvous: &Rendezvous, rank: Rank) -> io::Result<(String, u16)> {
    let job = JobDir(rendezvous.job.clone());
    let file = job.exchange().join("rendezvous.json");
    if rank != Rank(0) {
        conditions::wait_for(&job, &file);
        return read_json(&file);
    }
    let host = match (&plan.virtual_hosts, &plan.remote) {
        (Some(_), _) => VirtualHosts::name(0),
        (None, Some(_)) => process::host_name(),
        (None, None) => Ipv4Addr::LOCALHOST.to_string(),
    };
    let port = match rendezvous.port {
        Some(port) => port,
        None => TcpListener::bind((Ipv4Addr::UNSPECIFIED, 0))?.local_addr()?.port(),
    };
    let point = (host, port);
    write_json(&file, &point).map(|()| point)
}

/// The index of `rank` among the ranks of its node.
fn local_rank(plan: &Plan, rank: Rank) -> u32 {
    if let Some(hosts) = &plan.virtual_hosts {
        let host_of = |rank| node_of(Rank(rank), plan.ranks, hosts.count);
        return (0..rank.0).filter(|other| host_of(*other) == host_of(rank.0)).count() as u32;
    }
    // Only srun can start a program without MPI on other nodes.
    let of_slurm = plan.remote.as_ref().and_then(|_| std::env::var("SLURM_LOCALID").ok()?.parse().ok());
    of_slurm.unwrap_or(rank.0)
}
