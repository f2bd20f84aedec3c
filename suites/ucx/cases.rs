//! UCX by itself, with no MPI above it.

use rankle::prelude::*;
use rankle::workload::{UcpClientServer, UcpLoopback, UcpReconnect};

use crate::reported;

/// The release that the cases on host memory run on unless another toolchain is named.
const UCX: &str = "ucx-1.22.0";

pub fn cases() -> Vec<Case> {
    vec![
        same_process_fragments(),
        occupied_port(),
        short_receive(100).variant("eager"),
        short_receive(1 << 18).variant("rendezvous").slow(),
        dead_peer(),
        reconnect(),
    ]
}

fn client_and_server(name: &str, about: &str, workload: UcpClientServer) -> Case {
    let port = workload.port;
    Case::new(name, workload)
        .about(about)
        .toolchains([UCX])
        .only_on(ucx("1.12.."))
        .one_node()
        .uses_port(port)
        .env("UCX_NET_DEVICES", "lo")
        // With no network namespace, the connection of the job before may still linger on the port.
        .env("UCX_TCP_CM_REUSEADDR", "y")
        // With its default, 1.20 finds "no route" to a peer on the loopback interface.
        .env_on(ucx("1.20"), [("UCX_CM_USE_ALL_DEVICES", "n")])
}

fn occupied_port() -> Case {
    let workload = UcpClientServer::default();
    let fault = Fault::on_rank(0).occupy_port(workload.port);
    client_and_server("ucx::occupied_port", "The port on which the server is to listen is taken.", workload)
        .inject(fault)
        .decided_by([0])
        .expect(reported().error_on(0, "UCS_ERR_BUSY"))
}

fn short_receive(count: u32) -> Case {
    let about = format!("The client has room for 40 bytes less than the {count} ints that the server sends.");
    client_and_server("ucx::short_receive", &about, UcpClientServer::default().count(count))
        .inject(Fault::on_rank(1).at("ucp_tag_recv_nbx").nth(3).count_by(-40).invalid_use())
        .decided_by([1])
        .expect(reported().error_on(1, "UCS_ERR_MESSAGE_TRUNCATED"))
}

fn dead_peer() -> Case {
    let about = "The client is killed before its third receive; the server's send must fail.";
    client_and_server("ucx::dead_peer", about, UcpClientServer::default())
        .inject(Fault::on_rank(1).at("ucp_tag_recv_nbx").nth(3).kill())
        // UCP promises an error, and not which: 1.13 calls it a time-out, and 1.15 a reset.
        .expect(reported().found_on(0, FindingKind::ReturnedError))
}

fn reconnect() -> Case {
    let source = "seen on each of 1.12 to 1.22: both workers keep their ends of a connection that has carried a \
                  reply, until they are destroyed";
    let endpoints = Expect::from(Outcome::Leak)
        .found(Found::growth_of(Resource::Heap).per_round(rankle::Bytes(512), 2.kib()));
    Case::new("ucx::reconnect", UcpReconnect::default())
        .about(
            "Each round, a worker connects to another, sends a synchronous message and closes its endpoint.",
        )
        .ranks(1)
        .toolchains([UCX])
        .only_on(ucx("1.12.."))
        .watch([Resource::Heap])
        .control(Twin::running(UcpReconnect::default().keep_endpoint(true)))
        .known(ucx("1.12..=1.22"), endpoints, source)
}

fn same_process_fragments() -> Case {
    const FRAGMENTS: &str = "UCX_RNDV_FRAG_MEM_TYPES";
    const REPORT: &str = "https://github.com/openucx/ucx/issues/11854";
    // The report names two cures: fragments on the host, and no CUDA IPC.
    let uncured =
        ucx("1.21").with_env(FRAGMENTS, ".*cuda.*").with_env("UCX_TLS", r"[^^]*\b(cuda_ipc|cuda|all)\b.*");
    // One pool of fragments is 512 MiB, and the report measured about 508 on a GPU.
    let pool =
        Expect::from(Outcome::Leak).found(Found::growth_of(Resource::Device).per_round(500.mib(), 519.mib()));
    Case::new("ucx::same_process_fragments", UcpLoopback::default())
        .about("Workers of one process send from device to managed memory, through a new context each round.")
        .ranks(1)
        .device(Device::cuda().count(1))
        .toolchains(["ucx-1.20.1", "ucx-1.21.0", "ucx-1.22.0"])
        .only_on(ucx("1.19.."))
        .env("UCX_TLS", "sm,self,cuda_copy,cuda_ipc")
        .env(FRAGMENTS, "cuda")
        .watch([Resource::Device])
        .control(Twin::default().env(FRAGMENTS, "host"))
        .known(uncured, pool, REPORT)
        .bug(
            Bug::new(REPORT, "Each context leaks 512 MiB of GPU memory")
                .broken(["ucx-1.21.0"])
                .fixed(["ucx-1.22.0"]),
        )
}
