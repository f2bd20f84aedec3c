//! The standard input of rank 0.
//!
//! A file is simply opened by the job. rankle's own standard input can be read only once, may never end and may
//! never deliver anything. So a thread passes it on through a FIFO only as fast as the rank reads, and keeps what
//! it has passed on for the control and for further runs.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::fs::{CWD, FileType, Mode};

use super::spool::{Chunk, Spool};
use crate::case::resolved;
use crate::launch::Job;
use crate::workload::Workload;
use crate::{Error, Result};

const PAUSE: Duration = Duration::from_millis(2);

/// The input of one job. It must be kept until the job is over.
pub struct Input {
    /// The path that the job opens.
    pub path: PathBuf,
    is_over: Arc<AtomicBool>,
    /// The thread that feeds the FIFO. It returns whether it gave up on a pipe that stayed silent.
    feeder: Option<JoinHandle<bool>>,
}

impl Input {
    /// Sets up the input of `job`, if it has one.
    pub fn of(job: &Job, scratch: &Path) -> Result<Option<Self>> {
        let Workload::Program(program) = &job.case.workload else { return Ok(None) };
        let Some(named) = &program.stdin else { return Ok(None) };
        let is_over = Arc::new(AtomicBool::new(false));
        if !program.has_own_stdin() {
            return Ok(Some(Self { path: find(named, job)?, is_over, feeder: None }));
        }
        Spool::get().check_repeatable()?;
        let path = scratch.join("rankle-stdin");
        rustix::fs::mknodat(CWD, &path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)
            .map_err(|error| Error::io("create", &path)(error.into()))?;
        // A rank that waits for a silent pipe must get end of file before it could be judged as hung.
        let feeder = Feeder { fifo: path.clone(), is_over: is_over.clone(), patience: job.case.patience / 2 };
        let feeder = thread::Builder::new().spawn(move || feeder.run().unwrap_or_default());
        Ok(Some(Self { feeder: Some(feeder.map_err(Error::io("write to", &path))?), path, is_over }))
    }

    /// Stops the feeder once the job is over, and returns a warning for the record if the input stayed silent.
    pub fn warning(mut self) -> Option<String> {
        self.is_over.store(true, Ordering::Relaxed);
        let text = "standard input stayed silent for half of the patience, and then counted as empty; pass a file instead";
        self.feeder.take()?.join().ok()?.then(|| text.into())
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        let _ = self.feeder.take().map(JoinHandle::join);
    }
}

/// Finds the input file. An untrusted case can name only a file in its bundle.
fn find(named: &Path, job: &Job) -> Result<PathBuf> {
    let path = resolved(&job.case.working_folder(), named);
    let is_allowed = |real: PathBuf| job.case.confined_to().is_none_or(|it| real.starts_with(it.sources()));
    match path.is_file() && path.canonicalize().is_ok_and(is_allowed) {
        true => File::open(&path).map_err(Error::io("read", &path)).map(|_| path.clone()),
        false if job.case.is_confined() => {
            Err(Error::Program(format!("the bundle lacks the program's standard input, {named:?}")))
        }
        false => Err(Error::Program(format!("there is no file {named:?} for the program's standard input"))),
    }
}

struct Feeder {
    fifo: PathBuf,
    is_over: Arc<AtomicBool>,
    /// How long the feeder waits for the first byte.
    patience: Duration,
}

impl Feeder {
    /// Feeds the FIFO. Returning closes it, which ends the rank's input.
    fn run(&self) -> Option<bool> {
        let mut options = File::options();
        // This fails until the job has opened the other end.
        options.write(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW);
        let fifo = Arc::new(self.wait_for(|| options.open(&self.fifo).ok().filter(is_fifo))?);
        let (deadline, mut position) = (Instant::now() + self.patience, 0);
        loop {
            let Chunk::Data(bytes) = self.wait_for(|| Spool::get().chunk_at(position, deadline))? else {
                return Some(position == 0 && Instant::now() >= deadline);
            };
            let written = self.wait_for(|| match (&*fifo).write(&bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => None,
                result => Some(result.ok()),
            })??;
            if position == 0 {
                // A job that never reads leaves the input to whatever command comes next.
                Spool::get().offer(&fifo, written);
                self.wait_for(|| Spool::get().is_wanted().then_some(()))?;
            }
            position += written;
        }
    }

    /// Repeats `attempt` until it gives a value, or the job is over.
    fn wait_for<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        while !self.is_over.load(Ordering::Relaxed) {
            match attempt() {
                None => thread::sleep(PAUSE),
                found => return found,
            }
        }
        None
    }
}

/// Whether `file` is still a FIFO. A job can write to its folder, and so could have replaced it.
fn is_fifo(file: &File) -> bool {
    file.metadata().is_ok_and(|it| std::os::unix::fs::FileTypeExt::is_fifo(&it.file_type()))
}
