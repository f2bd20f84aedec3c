//! Rank 0 listens on a port, rank 1 connects to it, and rank 0 sends.

use std::net::Ipv4Addr;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use rankle_protocol::units::Rank;
use rankle_protocol::workload::UcpClientServer;
use rankle_workload::{Guarded, Job, Step, Stop};

use super::ucp::{
    EndpointParameters, Handle, ListenerParameters, RequestParameters, Ucp, WHOLE_TAG, succeeded,
};

const SERVER: Rank = Rank(0);
const LISTENING: &str = "listening";

pub fn run(job: &Job, workload: &UcpClientServer) -> Step {
    if job.plan.ranks != 2 {
        return Err(Stop::Unable("a client and a server are two ranks".into()));
    }
    let address = libc::sockaddr_in {
        sin_family: libc::AF_INET as libc::sa_family_t,
        sin_port: workload.port.to_be(),
        sin_addr: libc::in_addr { s_addr: Ipv4Addr::LOCALHOST.to_bits().to_be() },
        sin_zero: [0; 8],
    };
    let ucp = Ucp::open(job)?;
    let (context, [worker]) = ucp.create_context()?;
    let mut endpoint = null_mut();
    // SAFETY: each handle is live, and goes before the one that it belongs to. `address` outlasts its parameters.
    unsafe {
        let (listener, peer) = if job.rank == SERVER {
            let (listener, request) = await_client(job, &ucp, worker, &address)?;
            (Some(listener), EndpointParameters::to_client(request))
        } else {
            // If the server has given up, its own record says why.
            job.await_from(SERVER, LISTENING).ok_or(Stop::Failed)?;
            (None, EndpointParameters::to_server(&address))
        };
        succeeded((ucp.ucp_ep_create)(worker, &peer, &mut endpoint))?;
        exchange(job, workload, &ucp, worker, endpoint)?;

        // The server's last send ends only when the client's worker has answered it.
        job.barrier_doing("sent", || {
            (ucp.ucp_worker_progress)(worker);
            Ok(())
        })?;
        ucp.complete(&[worker], [(ucp.ucp_ep_close_nbx)(endpoint, &RequestParameters::FORCE_CLOSE)])?;
        listener.into_iter().for_each(|listener| (ucp.ucp_listener_destroy)(listener));
        (ucp.ucp_worker_destroy)(worker);
        (ucp.ucp_cleanup)(context);
    }
    Ok(())
}

/// Listens at `address`, and returns the listener and the first connection request.
///
/// # Safety
/// `worker` is live.
unsafe fn await_client(
    job: &Job,
    ucp: &Ucp,
    worker: Handle,
    address: &libc::sockaddr_in,
) -> Step<(Handle, Handle)> {
    static REQUEST: AtomicPtr<libc::c_void> = AtomicPtr::new(null_mut());
    extern "C" fn keep(request: Handle, _argument: Handle) {
        REQUEST.store(request, Relaxed);
    }
    let mut listener = null_mut();
    // SAFETY: the worker is live, and `address` outlasts its parameters.
    unsafe {
        succeeded((ucp.ucp_listener_create)(worker, &ListenerParameters::new(address, keep), &mut listener))?;
        job.publish(LISTENING, &[])?;
        while REQUEST.load(Relaxed).is_null() {
            (ucp.ucp_worker_progress)(worker);
        }
    }
    Ok((listener, REQUEST.load(Relaxed)))
}

/// The sends are synchronous, so that the server has a request open whenever the client is not receiving.
///
/// # Safety
/// `endpoint` is live, and belongs to `worker`.
unsafe fn exchange(
    job: &Job,
    workload: &UcpClientServer,
    ucp: &Ucp,
    worker: Handle,
    endpoint: Handle,
) -> Step {
    let mut buffer = Guarded::new(job, "buffer", workload.count as usize, |_| 0);
    let (bytes, plain) = (size_of_val(&*buffer), &RequestParameters::NONE);
    for round in 0..workload.rounds {
        let (tag, sent) = (round.into(), |index: usize| (index as i32).wrapping_add(round as i32 + 1));
        buffer.fill_from(|index| if job.rank == SERVER { sent(index) } else { 0 });
        let data = buffer.as_mut_ptr().cast();
        // SAFETY: the buffer holds `bytes` bytes, and outlasts the request.
        unsafe {
            let request = match job.rank {
                SERVER => (ucp.ucp_tag_send_sync_nbx)(endpoint, data, bytes, tag, plain),
                _ => (ucp.ucp_tag_recv_nbx)(worker, data, bytes, tag, WHOLE_TAG, plain),
            };
            ucp.complete(&[worker], [request])?;
        }
        job.verify(&format!("message {}", round + 1), &buffer, sent);
        job.end_round(0);
    }
    Ok(())
}
