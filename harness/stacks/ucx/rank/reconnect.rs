//! One worker connects to another of its process, again and again.

use std::ptr::null_mut;

use rankle_protocol::workload::UcpReconnect;
use rankle_workload::{Job, Step};

use super::ucp::{EndpointParameters, Handle, RequestParameters, Ucp, WHOLE_TAG, succeeded};

pub fn run(job: &Job, workload: &UcpReconnect) -> Step {
    let (ucp, plain) = (Ucp::open(job)?, &RequestParameters::NONE);
    let (context, workers @ [sender, receiver]) = ucp.create_context()?;
    let (mut address, mut length, mut endpoint): (Handle, _, Handle) = (null_mut(), 0, null_mut());
    // SAFETY: each handle is live, and goes before the one that it belongs to. Both numbers outlast their requests.
    unsafe {
        succeeded((ucp.ucp_worker_get_address)(receiver, &mut address, &mut length))?;
        for round in 1..=workload.rounds {
            if endpoint.is_null() {
                succeeded((ucp.ucp_ep_create)(
                    sender,
                    &EndpointParameters::to_worker(address),
                    &mut endpoint,
                ))?;
            }
            let (mut arrived, bytes) = (0_u32, size_of_val(&round));
            let receive =
                (ucp.ucp_tag_recv_nbx)(receiver, (&raw mut arrived).cast(), bytes, 0, WHOLE_TAG, plain);
            // To acknowledge a synchronous send, the receiver makes an endpoint that the program never sees.
            let send = (ucp.ucp_tag_send_sync_nbx)(endpoint, (&raw const round).cast(), bytes, 0, plain);
            ucp.complete(&workers, [send, receive])?;
            job.verify(&format!("message {round}"), &[arrived], |_| round);

            if !workload.keep_endpoint || round == workload.rounds {
                let closed = std::mem::replace(&mut endpoint, null_mut());
                ucp.complete(&workers, [(ucp.ucp_ep_close_nbx)(closed, plain)])?;
            }
            job.end_round(0);
        }
        (ucp.ucp_worker_release_address)(receiver, address);
        workers.into_iter().for_each(|worker| (ucp.ucp_worker_destroy)(worker));
        (ucp.ucp_cleanup)(context);
    }
    Ok(())
}
