//! Takes the backtraces of a rank whose job hangs, with gdb or eu-stack.

use std::fs::File;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rankle_protocol::atomic_file;
use rankle_protocol::history::History;
use rankle_protocol::layout::{JobDir, read_json};
use rankle_protocol::units::Rank;
use rustix::process::{Pid, Signal};

const DEBUGGER_TIMEOUT: Duration = Duration::from_secs(60);

/// If the harness has asked for backtraces, stops the rank, takes its backtrace if that is wanted, and returns true.
pub fn serve_request(job: &JobDir, rank: Rank, child: Pid) -> bool {
    let Ok(wanted) = read_json::<Vec<Rank>>(&job.backtraces_wanted()) else { return false };
    // Waiting ranks spin, and would starve the debuggers.
    let _ = rustix::process::kill_process_group(child, Signal::STOP);
    if wanted.contains(&rank) {
        let folder = job.rank(rank);
        // Under a script, the process that makes the calls is not our child.
        let caller = File::open(folder.history())
            .map(|file| History::read(file, &Default::default()))
            .unwrap_or_default()
            .process
            .and_then(|id| Pid::from_raw(id as i32));
        let caller = caller.filter(|caller| rustix::process::getpgid(Some(*caller)) == Ok(child));
        let _ = atomic_file::write_with(&folder.backtrace(), |file| {
            // With no debugger it stays empty, which tells the harness not to wait.
            Ok(debuggers(caller.unwrap_or(child)).into_iter().any(|it| run(it, file).is_ok()))
        });
    }
    true
}

fn debuggers(process: Pid) -> [Command; 2] {
    let process = process.as_raw_nonzero().to_string();
    let (mut gdb, mut elfutils) = (Command::new("gdb"), Command::new("eu-stack"));
    gdb.args(["-nx", "-batch", "-iex", "set auto-load off", "-iex", "set print frame-arguments none"]);
    gdb.args(["-p", &process, "-ex", "thread apply all bt 40"]);
    elfutils.args(["-m", "-s", "-p", &process]);
    [gdb, elfutils]
}

fn run(mut debugger: Command, file: &mut File) -> io::Result<()> {
    // The debugger must not load the toolchain's libraries or download symbols.
    for variable in ["LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONHOME", "PYTHONPATH", "DEBUGINFOD_URLS"] {
        debugger.env_remove(variable);
    }
    let mut running =
        debugger.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file.try_clone()?).spawn()?;
    let start = Instant::now();
    while running.try_wait()?.is_none() && start.elapsed() < DEBUGGER_TIMEOUT {
        std::thread::sleep(Duration::from_millis(10));
    }
    if running.try_wait()?.is_none() {
        running.kill().and_then(|()| running.wait())?;
        writeln!(file, "\nit did not finish in {DEBUGGER_TIMEOUT:?}")?;
    }
    Ok(())
}
