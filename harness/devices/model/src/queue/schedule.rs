//! The pending jobs of all streams, and which of them may run.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Bound::{Excluded, Unbounded};
use std::time::{Duration, Instant};

use super::stream::Mark;
use super::{Failure, Fence, Stream, Work};

/// How long work that nothing asks for is held back at first. The delay halves each time that it runs out, so that a
/// program which only watches memory for the result of a copy loses a second in all.
const FIRST_DELAY: Duration = Duration::from_millis(500);
const SHORTEST_DELAY: Duration = Duration::from_micros(100);
/// A stream with more jobs than this starts them, so that they do not pile up on the heap.
const MOST_HELD_JOBS: usize = 256;

struct Job {
    ticket: u64,
    /// The jobs of other streams that it follows.
    after: Vec<Mark>,
    /// `None` while a thread is running it.
    work: Option<Work>,
    /// When it starts though nothing has asked for it, or `None` once it has been released.
    held_until: Option<Instant>,
}

pub(super) struct Schedule {
    /// Only streams that have jobs. On each, the released jobs come before the held ones.
    streams: BTreeMap<Stream, VecDeque<Job>>,
    pub failures: BTreeMap<u64, Failure>,
    /// Whether the device thread has to look at the streams again.
    pub has_news: bool,
    last_ticket: u64,
    delay: Duration,
}

impl Schedule {
    pub fn new() -> Self {
        Self {
            streams: BTreeMap::new(),
            failures: BTreeMap::new(),
            has_news: false,
            last_ticket: 0,
            delay: FIRST_DELAY,
        }
    }

    pub fn check(&self, context: u64) -> Result<(), Failure> {
        self.failures.get(&context).copied().map_or(Ok(()), Err)
    }

    /// The last jobs of the streams of `context` that are `included`.
    pub fn fence(&self, context: u64, included: impl Fn(Stream) -> bool) -> Fence {
        let streams = self.streams.iter().filter(|(it, _)| it.context == context && included(**it));
        let marks = streams.filter_map(|(&stream, jobs)| Some(Mark { stream, ticket: jobs.back()?.ticket }));
        Fence { context, marks: marks.collect() }
    }

    /// The job of `stream` that has `later` jobs after it, if the stream is that long.
    pub fn mark_before_last(&self, stream: Stream, later: usize) -> Option<Mark> {
        let job = self.streams.get(&stream)?.iter().nth_back(later)?;
        Some(Mark { stream, ticket: job.ticket })
    }

    pub fn has_passed(&self, fence: &Fence) -> bool {
        self.are_done(&fence.marks)
    }

    /// Adds a job, and returns the fence just after it.
    pub fn push(&mut self, stream: Stream, fence: &Fence, work: Work) -> Fence {
        let mut after = self.fence(stream.context, |it| it != stream && stream.is_ordered_with(it)).marks;
        after.extend(&fence.marks);
        self.last_ticket += 1;
        let mark = Mark { stream, ticket: self.last_ticket };
        let can_be_held = matches!(work, Work::Step(_) | Work::Marker(_));
        let held_until = Some(Instant::now() + self.delay);
        let jobs = self.streams.entry(stream).or_default();
        jobs.push_back(Job { ticket: mark.ticket, after, work: Some(work), held_until });
        self.has_news |= jobs.len() == 1;
        if !can_be_held || jobs.len() > MOST_HELD_JOBS {
            self.release(&[mark]);
        }
        Fence { context: stream.context, marks: vec![mark] }
    }

    /// Stops holding back these jobs and all that they follow. Returns whether there is news.
    pub fn release(&mut self, marks: &[Mark]) -> bool {
        let mut marks = marks.to_vec();
        while let Some(Mark { stream, ticket }) = marks.pop() {
            let jobs = self.streams.get_mut(&stream).into_iter().flatten().rev();
            for job in jobs.skip_while(|job| job.ticket > ticket).take_while(|job| job.held_until.is_some()) {
                job.held_until = None;
                marks.extend(&job.after);
                self.has_news = true;
            }
        }
        self.has_news
    }

    /// Releases each stream whose first job has been held long enough, and returns the time until the next is due.
    pub fn release_overdue(&mut self) -> Option<Duration> {
        loop {
            let held = self
                .streams
                .iter()
                .filter_map(|(&stream, jobs)| Some((jobs.front()?.held_until?, stream, jobs.back()?.ticket)));
            let (due, stream, ticket) = held.min()?;
            if let Some(remaining) = due.checked_duration_since(Instant::now()) {
                return Some(remaining);
            }
            // Events that nobody waits for are common, and do not show that a program is kept waiting.
            if self.streams[&stream].iter().any(|job| matches!(job.work, Some(Work::Step(_)))) {
                self.delay = (self.delay / 2).max(SHORTEST_DELAY);
            }
            self.release(&[Mark { stream, ticket }]);
        }
    }

    /// The first stream beyond `previous` whose first job can run now, and is `wanted`.
    pub fn next_ready(&self, previous: Option<Stream>, wanted: impl Fn(&Work) -> bool) -> Option<Stream> {
        let is_ready = |job: &Job| {
            job.held_until.is_none() && job.work.as_ref().is_some_and(&wanted) && self.are_done(&job.after)
        };
        let mut streams = self.streams.range((previous.map_or(Unbounded, Excluded), Unbounded));
        streams.find(|(_, jobs)| jobs.front().is_some_and(is_ready)).map(|(&stream, _)| stream)
    }

    /// Exchanges the work of the first job of `stream`, to run it or to put it back.
    pub fn replace_first(&mut self, stream: Stream, work: Option<Work>) -> Option<Work> {
        std::mem::replace(&mut self.streams.get_mut(&stream)?.front_mut()?.work, work)
    }

    pub fn finish_first(&mut self, stream: Stream, outcome: Result<(), Failure>) {
        if let Err(failure) = outcome {
            self.failures.entry(stream.context).or_insert(failure);
        }
        if let Some(jobs) = self.streams.get_mut(&stream) {
            jobs.pop_front();
            if jobs.is_empty() {
                self.streams.remove(&stream);
            }
        }
        self.has_news = true;
    }

    fn are_done(&self, marks: &[Mark]) -> bool {
        let first_job = |mark: &Mark| self.streams.get(&mark.stream).and_then(VecDeque::front);
        marks.iter().all(|mark| first_job(mark).is_none_or(|job| job.ticket > mark.ticket))
    }
}
