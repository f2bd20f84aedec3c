//! Kernels on the queue. Copies, events and callbacks are checked through the drivers.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, mpsc};

use rankle_device_model::{
    Config, Failure, KernelFault, KernelFaultKind, Progress, Queue, Stream, Task, Work,
};

use crate::{Job, MIB, alone, read, write};

struct Kernel<F>(F);

impl<F: FnMut() -> Result<Progress, Box<KernelFault>> + Send> Task for Kernel<F> {
    fn advance(&mut self) -> Result<Progress, Box<KernelFault>> {
        self.0()
    }
}

fn kernel(turn: impl FnMut() -> Result<Progress, Box<KernelFault>> + Send + 'static) -> Work {
    Work::Task(Box::new(Kernel(turn)))
}

fn started() -> (Job, &'static Queue) {
    let job = Job::new(Config::default());
    let queue = Queue::start(job.ledger.clone(), Some(3)).unwrap();
    (job, queue)
}

#[test]
fn kernels_that_wait_for_each_other_finish_beside_a_blocked_callback() {
    const LAST: u32 = 100;

    let (_alone, (_job, queue)) = (alone(), started());
    let (_opener, gate) = mpsc::channel::<()>();
    queue.submit(Stream::legacy(2), Work::host_function(move || _ = gate.recv()));
    let count = Arc::new(AtomicU32::new(0));
    for parity in [0, 1] {
        let count = Arc::clone(&count);
        let take_turns = move || {
            Ok(match count.load(SeqCst) {
                LAST => Progress::Done,
                now if now % 2 != parity => Progress::Waiting,
                now => {
                    count.store(now + 1, SeqCst);
                    Progress::Worked
                }
            })
        };
        queue.submit(Stream::legacy(parity.into()), kernel(take_turns));
    }
    [0, 1].into_iter().try_for_each(|context| queue.wait(&queue.context_fence(context))).unwrap();
    assert_eq!(count.load(SeqCst), LAST);
    assert_eq!(Arc::strong_count(&count), 1, "finished work has been dropped");
}

#[test]
fn a_fault_is_noted_and_ends_the_work_of_its_context_only() {
    let (_alone, (job, queue)) = (alone(), started());
    let kind = KernelFaultKind::InvalidWrite;
    let fault = KernelFault { kernel: "sum".into(), function: "sum".into(), kind, detail: "wrote".into() };
    let (stream, has_run) = (Stream::legacy(1), Arc::new(AtomicBool::new(false)));
    let (raised, later) = (fault.clone(), Arc::clone(&has_run));
    let (sender, told) = mpsc::channel();
    queue.submit(stream, kernel(move || Err(Box::new(raised.clone()))));
    queue.submit(stream, Work::host_function(move || later.store(true, SeqCst)));
    queue.submit(stream, kernel(|| Ok(Progress::Waiting)));
    queue.submit(stream, Work::callback(move |health| sender.send(health).unwrap()));

    let failure = Err(Failure::Kernel(kind));
    assert_eq!((queue.wait(&queue.stream_fence(stream)), told.recv().unwrap()), (failure, failure));
    assert_eq!((queue.check(1), queue.check(2), has_run.load(SeqCst)), (failure, Ok(()), false));
    let noted = job.ledger.snapshot().unwrap().kernel_faults;
    assert_eq!(Vec::from_iter(noted.into_iter().map(|it| (it.rank, it.fault))), [(Some(3), fault)]);
    queue.forget(1);
    assert_eq!(queue.check(1), Ok(()));
}

#[test]
fn a_pending_copy_keeps_its_freed_source_alive() {
    let (_alone, (job, queue)) = (alone(), started());
    let (mut memory, stream) = (job.rank(0), Stream::legacy(0));
    let [from, to] = [(); 2].map(|()| memory.allocate(0, 2 * MIB, 0).unwrap());
    write(&memory, from, b"kept");
    let [source, destination] = [from, to].map(|address| memory.spans(address, 4).unwrap());
    memory.release(from).unwrap();
    assert_eq!(job.ledger.used(0).unwrap(), 4 * MIB as u64);
    // SAFETY: both are device memory.
    queue.submit(stream, Work::step(move || unsafe { destination.copy_from(&source) }));
    queue.wait(&queue.stream_fence(stream)).unwrap();
    assert_eq!((read(&memory, to, 4), job.ledger.used(0).unwrap()), (b"kept".to_vec(), 2 * MIB as u64));
}
