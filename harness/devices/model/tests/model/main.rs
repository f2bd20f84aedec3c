//! Tests of the memory model, in one program so that they link once.

mod deaths;
mod folder;
mod memory;
mod property;
mod queue;

use rankle_device_model::{Access, Config, Ledger, Memory, Session};
use tempfile::TempDir;

const MIB: usize = 1 << 20;

struct Job {
    folder: TempDir,
    ledger: Ledger,
}

impl Job {
    fn new(config: Config) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::create(folder.path(), &config).unwrap();
        Self { folder, ledger }
    }

    fn rank(&self, rank: u32) -> Memory {
        Memory::new(Session::join(&self.ledger, Some(rank)).unwrap(), Access::DeviceOnly).unwrap()
    }

    fn buffer_files(&self) -> Vec<std::fs::Metadata> {
        let files = std::fs::read_dir(self.folder.path().join("buffers")).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap()).collect()
    }
}

fn write(memory: &Memory, address: usize, data: &[u8]) {
    let from = memory.span(data.as_ptr() as usize, data.len()).unwrap();
    // SAFETY: the host side is a live slice.
    unsafe { memory.span(address, data.len()).unwrap().copy_from(&from) }.unwrap();
}

fn read(memory: &Memory, address: usize, bytes: usize) -> Vec<u8> {
    let mut data = vec![0xee; bytes];
    let to = memory.span(data.as_mut_ptr() as usize, bytes).unwrap();
    // SAFETY: the host side is a live vector.
    unsafe { to.copy_from(&memory.span(address, bytes).unwrap()) }.unwrap();
    data
}

/// Tests share an address space and a descriptor table, and a child that is being started shares
/// their locks for a moment. So they run one at a time.
fn alone() -> std::sync::MutexGuard<'static, ()> {
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}
