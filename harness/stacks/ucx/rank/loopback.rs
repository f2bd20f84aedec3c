//! Two workers of one process, with a new context in each round.

use std::ptr::null_mut;

use rankle_protocol::guard;
use rankle_protocol::workload::UcpLoopback;
use rankle_workload::{Gpu, Job, Step, Stop, pattern};

use super::ucp::{EndpointParameters, Handle, RequestParameters, Ucp, WHOLE_TAG, succeeded};

const GUARD: usize = 4096;

/// A context with two workers, and an endpoint from the first to the second.
struct Link<'a> {
    job: &'a Job,
    ucp: &'a Ucp,
    context: Handle,
    workers: [Handle; 2],
    endpoint: Handle,
}

pub fn run(job: &Job, workload: &UcpLoopback) -> Step {
    if !(1..=1 << 30).contains(&workload.size.0) {
        return Err(Stop::Unable("a message has 1 byte to 1 GiB".into()));
    }
    // UCX looks for a CUDA context as it starts.
    let gpu = Gpu::of_rank(job)?;
    let ucp = Ucp::open(job)?;
    let (mut links, mut tags) = (Vec::new(), 0..);
    for _ in 0..workload.rounds {
        let link = Link::open(job, &ucp)?;
        for tag in tags.by_ref().take(workload.messages as usize) {
            link.transfer(&gpu, workload.size.0 as usize, tag)?;
        }
        links.push(link);
        job.end_round(workload.size.0);
    }
    links.into_iter().try_for_each(Link::close)
}

impl<'a> Link<'a> {
    fn open(job: &'a Job, ucp: &'a Ucp) -> Step<Self> {
        let (context, workers) = ucp.create_context()?;
        let (mut address, mut length, mut endpoint) = (null_mut(), 0, null_mut());
        // SAFETY: the workers are live, and each call gets places for its results.
        unsafe {
            succeeded((ucp.ucp_worker_get_address)(workers[1], &mut address, &mut length))?;
            succeeded((ucp.ucp_ep_create)(
                workers[0],
                &EndpointParameters::to_worker(address),
                &mut endpoint,
            ))?;
            (ucp.ucp_worker_release_address)(workers[1], address);
        }
        Ok(Self { job, ucp, context, workers, endpoint })
    }

    fn transfer(&self, gpu: &Gpu, length: usize, tag: u64) -> Step {
        let sent = pattern::message(tag as usize);
        let mut zone = [0; GUARD];
        guard::fill(&mut zone);
        let (source, target) = (gpu.allocate(length)?, gpu.allocate_managed(length + GUARD)?);
        gpu.fill(&source, &sent)?;
        gpu.fill(&target, |index| index.checked_sub(length).map_or(0, |past| zone[past]))?;

        let (ucp, plain) = (self.ucp, &RequestParameters::NONE);
        // SAFETY: both buffers hold `length` bytes, and outlast the requests.
        unsafe {
            let send = (ucp.ucp_tag_send_nbx)(self.endpoint, source.pointer(), length, tag, plain);
            let receive =
                (ucp.ucp_tag_recv_nbx)(self.workers[1], target.pointer(), length, tag, WHOLE_TAG, plain);
            ucp.complete(&self.workers, [send, receive])?;
        }

        let arrived = gpu.read(&target)?;
        self.job.verify(&format!("message {}", tag + 1), &arrived[..length], sent);
        self.job.verify_guard("past the managed buffer", &arrived[length..]);
        gpu.free(source).and_then(|()| gpu.free(target))
    }

    fn close(self) -> Step {
        let ucp = self.ucp;
        // SAFETY: each handle is live, and goes before the one that it belongs to.
        unsafe {
            ucp.complete(&self.workers, [(ucp.ucp_ep_close_nbx)(self.endpoint, &RequestParameters::NONE)])?;
            self.workers.iter().for_each(|worker| (ucp.ucp_worker_destroy)(*worker));
            (ucp.ucp_cleanup)(self.context);
        }
        Ok(())
    }
}
