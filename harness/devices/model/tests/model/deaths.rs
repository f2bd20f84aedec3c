//! Ranks that are real processes, and are killed.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};

use rankle_device_model::{
    Access, Config, DEVICE_VARIABLE, Error, Handle, Memory, RANK_VARIABLE, Session, Snapshot,
};

use crate::{Job, MIB, alone, read, write};

const ROLE: &str = "RANKLE_TEST_ROLE";
const HANDLE: &str = "RANKLE_TEST_HANDLE";

fn encode(handle: Handle) -> String {
    u128::from_le_bytes(handle.to_bytes()).to_string()
}

fn decode(text: &str) -> Handle {
    Handle::from_bytes(text.parse::<u128>().unwrap().to_le_bytes())
}

/// A rank in a process of its own: the calling test, run again with a role.
struct Peer {
    child: Child,
    /// Its buffer of 2 MiB on device 1, which begins with "kept".
    handle: Handle,
}

impl Peer {
    fn start(job: &Job, rank: u32, role: &str, import: Option<Handle>) -> Self {
        let test = std::thread::current().name().unwrap().to_owned();
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", &test, "--nocapture"])
            .env(ROLE, role)
            .env(DEVICE_VARIABLE, job.folder.path())
            .env(RANK_VARIABLE, rank.to_string())
            .envs(import.map(|handle| (HANDLE, encode(handle))))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let handle = BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .find_map(|line| Some(decode(line.unwrap().split_once("ready ")?.1)));
        Self { child, handle: handle.expect("the peer ended early") }
    }

    fn kill(&mut self) {
        assert!(self.child.try_wait().unwrap().is_none(), "the peer ended by itself");
        // Waiting would close its input, and so end the child that it may have forked.
        let input = self.child.stdin.take();
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        self.child.stdin = input;
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// In a peer, plays its role and never returns.
fn play_role() {
    let Ok(role) = std::env::var(ROLE) else {
        return;
    };
    let mut memory = Memory::new(Session::from_env().unwrap().unwrap(), Access::DeviceOnly).unwrap();
    let shared = memory.allocate(1, 2 * MIB, 0).unwrap();
    memory.allocate(1, 4 * MIB, 0).unwrap();
    write(&memory, shared, b"kept");
    let import = std::env::var(HANDLE).ok().map(|text| decode(&text));
    if let Some(handle) = &import {
        memory.import(handle, 0).unwrap();
    }
    // SAFETY: the child makes only system calls, and ends when its input does.
    unsafe {
        if role == "fork" && libc::fork() == 0 {
            libc::read(0, [0u8].as_mut_ptr().cast(), 1);
            libc::_exit(0);
        }
    }
    println!("ready {}", encode(memory.export(shared).unwrap()));
    if role == "churn" {
        std::thread::spawn(move || {
            loop {
                memory.allocate(1, MIB, 1).unwrap();
                memory.import(&import.unwrap(), 1).unwrap();
                memory.release_context(1);
            }
        });
    }
    let _ = std::io::stdin().read(&mut [0]);
    std::process::exit(0);
}

/// The bytes that count for `rank`, on all devices.
fn used_by(snapshot: &Snapshot, rank: u32) -> u64 {
    snapshot.ranks.iter().filter(|entry| entry.rank == Some(rank)).map(|entry| entry.used).sum()
}

#[test]
fn an_import_outlives_its_owner() {
    play_role();
    let _alone = alone();
    let job = Job::new(Config::default());
    let mut owner = Peer::start(&job, 1, "wait", None);
    let mut holder = job.rank(0);
    let import = holder.import(&owner.handle, 0).unwrap();
    assert_eq!(used_by(&job.ledger.snapshot().unwrap(), 1), 6 * MIB as u64);

    owner.kill();
    let snapshot = job.ledger.snapshot().unwrap();
    assert_eq!([snapshot.devices[1].used, used_by(&snapshot, 0)], [2 * MIB as u64; 2]);
    assert_eq!((snapshot.held[0].owner, &snapshot.held[0].holders), (Some(1), &vec![0]));
    assert_eq!(read(&holder, import, 4), b"kept");
    assert!(matches!(job.rank(2).import(&owner.handle, 0), Err(Error::StaleHandle)));

    holder.release(import).unwrap();
    assert!(job.buffer_files().is_empty());
}

#[test]
fn a_dead_holder_lets_go_even_if_its_child_lives() {
    play_role();
    let _alone = alone();
    for role in ["wait", "fork"] {
        let job = Job::new(Config { capacity: 8 * MIB as u64, ..Config::default() });
        let mut owner = job.rank(0);
        let buffer = owner.allocate(0, 8 * MIB, 0).unwrap();
        let mut holder = Peer::start(&job, 1, role, owner.export(buffer).ok());
        owner.release(buffer).unwrap();
        assert!(matches!(owner.allocate(0, 1, 0), Err(Error::OutOfMemory { free: 0, .. })));

        holder.kill();
        owner.allocate(0, 8 * MIB, 0).unwrap();
        assert_eq!(job.ledger.snapshot().unwrap().held, []);
    }
}

#[test]
fn ranks_killed_in_the_middle_of_calls_leave_nothing() {
    play_role();
    let _alone = alone();
    let job = Job::new(Config::default());
    let mut survivor = job.rank(0);
    let buffer = survivor.allocate(0, 2 * MIB, 0).unwrap();
    let handle = survivor.export(buffer).ok();
    let allocations = || job.ledger.snapshot().unwrap().counters.allocations;
    for round in 1..=20 {
        let mut peers = [1, 2].map(|rank| Peer::start(&job, rank, "churn", handle));
        let goal = allocations() + round;
        while allocations() < goal {
            std::thread::yield_now();
        }
        peers.iter_mut().for_each(Peer::kill);
        let snapshot = job.ledger.snapshot().unwrap();
        assert_eq!([snapshot.devices[0].used, snapshot.devices[1].used], [2 * MIB as u64, 0]);
        assert_eq!((snapshot.ranks.len(), job.buffer_files().len()), (1, 1));
    }
}
