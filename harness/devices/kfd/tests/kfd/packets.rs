//! The packets of AQL and SDMA queues, and their faults.

use rankle_device_model::{Config, KernelDriver, KernelFaultKind};

use crate::driver::*;
use crate::sharing::{export_dmabuf, import_dmabuf};

const SDMA: u32 = 1;
const AQL: u32 = 2;
const HARDWARE_EXCEPTION: u32 = 3;
const MEMORY_EXCEPTION: u32 = 8;
const BARRIER_BIT: u64 = 1 << 8;

/// It stores 42 at the address that is its argument.
const STORE_42: [u32; 8] = [
    0xc006_0000,
    0,           // s_load_dwordx2 s[0:1], s[0:1], 0
    0xbf8c_0000, // s_waitcnt 0
    0x7e00_0280, // v_mov_b32 v0, 0
    0x7e02_02aa, // v_mov_b32 v1, 42
    0xdc70_8000,
    0x100,       // global_store_dword v0, v1, s[0:1]
    0xbf81_0000, // s_endpgm
];

/// A queue of the first GPU. Its ring is short, so that tests wrap around.
struct Queue {
    id: u32,
    ring: u64,
    read_pointer: u64,
    write_pointer: u64,
}

impl Queue {
    const RING_BYTES: u64 = 256;

    fn create(kfd: &Kfd, kind: u32) -> Self {
        let ring = kfd.usable(MIB, GTT).address;
        let (read_pointer, write_pointer) = (ring + 1024, ring + 1032);
        let size_and_gpu = pair(Self::RING_BYTES as u32, gpu_id(0));
        let words = kfd
            .ioctl(0x02, [ring, write_pointer, read_pointer, 0, size_and_gpu, pair(kind, 100), 0])
            .unwrap();
        Self { id: (words[6] >> 32) as u32, ring, read_pointer, write_pointer }
    }

    fn push_aql(&self, packet: [u64; 8]) {
        let index = load::<u64>(self.write_pointer);
        store(self.ring + index * 64 % Self::RING_BYTES, packet);
        store(self.write_pointer, index + 1);
    }

    fn push_sdma(&self, words: &[u32]) {
        let mut position = load::<u64>(self.write_pointer);
        for &word in words {
            store(self.ring + position % Self::RING_BYTES, word);
            position += 4;
        }
        store(self.write_pointer, position);
    }

    fn push_copy(&self, to: u64, from: u64, bytes: u64) {
        self.push_sdma(&[[1, bytes as u32 - 1, 0].as_slice(), &halves(from), &halves(to)].concat());
    }

    fn drain(&self) {
        eventually(|| load::<u64>(self.read_pointer) == load::<u64>(self.write_pointer));
    }

    /// Returns once the device has given this queue a turn, since it has given a later queue one twice.
    fn let_run(&self, kfd: &Kfd) {
        let later = Self::create(kfd, SDMA);
        for _ in 0..2 {
            later.push_sdma(&[0]);
            later.drain();
        }
    }
}

fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

/// Makes an `amd_signal_t` with the value 1, and its event.
fn signal(kfd: &Kfd) -> (u64, u32) {
    let (address, event) = (kfd.usable(MIB, USERPTR).address, kfd.create_event(0).unwrap());
    store(address, [1, 1, address + 64, u64::from(event)]);
    (address, event)
}

fn dispatch(kfd: &Kfd, code: &[u32], argument: u64, completion: u64) -> [u64; 8] {
    let descriptor = kfd.usable(MIB, VRAM).address;
    // The code is 256 bytes on, and gets the address of its 8 bytes of arguments in two scalar registers.
    store(descriptor, [0, 8, 256, 0, 0, 0, pair(0, 2 << 1), 1 << 3]);
    code.iter().zip((descriptor + 256..).step_by(4)).for_each(|(&word, address)| store(address, word));
    store(descriptor + 4096, argument);
    let header = 2 | BARRIER_BIT | 1 << 16 | 1 << 32 | 1 << 48;
    [header, pair(1, 1), pair(1, 1), 0, descriptor, descriptor + 4096, 0, completion]
}

#[test]
fn a_kernel_runs_after_its_barrier_and_completes_its_signal() {
    with_driver(|kfd| {
        let (queue, result) = (Queue::create(kfd, AQL), kfd.usable(MIB, VRAM).address);
        let [(first, _), (second, _), (done, event)] = [(); 3].map(|()| signal(kfd));
        queue.push_aql([3, first, 0, second, 0, 0, 0, 0]);
        queue.push_aql(dispatch(kfd, &STORE_42, result, done));
        store(first + 8, 0_u64);
        queue.let_run(kfd);
        assert_eq!([load::<u64>(result), load(done + 8), load(queue.read_pointer)], [0, 1, 0]);

        store(second + 8, 0_u64);
        kfd.wait_for(event);
        assert_eq!([load::<u64>(result), load(done + 8), load(queue.read_pointer)], [42, 0, 2]);
        let [start_time, end_time] = load::<[u64; 2]>(done + 32);
        assert!(0 < start_time && start_time <= end_time);
        assert!(snapshot().ran_kernels);
    });
}

#[test]
fn barriers_wait_for_any_signal_or_for_a_value() {
    with_driver(|kfd| {
        let (queue, [(first, _), (second, _)]) = (Queue::create(kfd, AQL), [(); 2].map(|()| signal(kfd)));
        queue.push_aql([5, first, second, 0, 0, 0, 0, 0]);
        // The low byte must be at least 5.
        queue.push_aql([2 << 16, first, 5, 0xff, 3, 0, 0, 0]);
        for (signal, value, passed) in [(first, 0x104_u64, 0_u64), (second, 0, 1), (first, 5, 2)] {
            store(signal + 8, value);
            queue.let_run(kfd);
            queue.let_run(kfd);
            assert_eq!(load::<u64>(queue.read_pointer), passed);
        }
    });
}

#[test]
fn destroying_a_queue_ends_a_kernel_that_never_would() {
    const BRANCH_TO_ITSELF: u32 = 0xbf82_ffff;
    with_driver(|kfd| {
        let (queue, (done, _)) = (Queue::create(kfd, AQL), signal(kfd));
        queue.push_aql(dispatch(kfd, &[BRANCH_TO_ITSELF], 0, done));
        eventually(|| snapshot().ran_kernels);
        kfd.ioctl(0x03, [queue.id.into()]).unwrap();
        assert_eq!((load::<u64>(done + 8), snapshot().kernel_faults), (1, vec![]));
    });
}

#[test]
fn a_kernel_cannot_reach_what_only_another_gpu_has() {
    with_driver(|kfd| {
        let (queue, event) = (Queue::create(kfd, AQL), kfd.create_event(MEMORY_EXCEPTION).unwrap());
        let buffer = kfd.allocate(MIB, VRAM).unwrap();
        kfd.map(buffer, 1).unwrap();
        queue.push_aql(dispatch(kfd, &STORE_42, buffer.address + 8, 0));
        assert_eq!(kfd.wait_for(event)[..4], [pair(1, 0), 0, buffer.address, gpu_id(0).into()]);
        let fault = &snapshot().kernel_faults[0].fault;
        assert_eq!(fault.kind, KernelFaultKind::InvalidWrite);
        assert!(fault.detail.ends_with("mapped only to other GPUs"), "{}", fault.detail);
    });
}

#[test]
fn a_copy_cannot_write_what_is_read_only() {
    with_driver(|kfd| {
        let (queue, event) = (Queue::create(kfd, SDMA), kfd.create_event(MEMORY_EXCEPTION).unwrap());
        let buffer = kfd.usable(MIB, VRAM & !WRITABLE).address;
        queue.push_copy(buffer, buffer + 64, 4);
        assert_eq!(kfd.wait_for(event)[0], pair(0, 1));
    });
}

/// Copies within the import of a read-only buffer.
fn write_to_read_only_import(kfd: &Kfd) -> Queue {
    let (queue, buffer) = (Queue::create(kfd, SDMA), kfd.allocate(MIB, VRAM & !WRITABLE).unwrap());
    let imported = import_dmabuf(kfd, &export_dmabuf(kfd, buffer).unwrap(), MIB);
    kfd.map(imported, 0).unwrap();
    queue.push_copy(imported.address, imported.address + 64, 4);
    queue
}

#[test]
fn amds_driver_keeps_an_import_read_only() {
    with_driver(|kfd| {
        let event = kfd.create_event(MEMORY_EXCEPTION).unwrap();
        write_to_read_only_import(kfd);
        assert_eq!(kfd.wait_for(event)[0], pair(0, 1));
    });
}

#[test]
fn linuxs_driver_makes_an_import_writable() {
    with_devices(Config { kernel_driver: KernelDriver::Linux, ..Config::default() }, |kfd| {
        write_to_read_only_import(kfd).drain();
        assert_eq!(snapshot().kernel_faults, []);
    });
}

#[test]
fn a_packet_that_is_not_modelled_is_not_blamed_on_the_program() {
    with_driver(|kfd| {
        let (queue, event) = (Queue::create(kfd, SDMA), kfd.create_event(HARDWARE_EXCEPTION).unwrap());
        queue.push_sdma(&[0x63]);
        kfd.wait_for(event);
        assert_eq!(snapshot().kernel_faults[0].fault.kind, KernelFaultKind::Unsupported);
    });
}

#[test]
fn the_copy_engine_fills_and_copies_between_all_kinds_of_memory() {
    const BYTES: u64 = 3 * MIB;
    with_driver(|kfd| {
        let queue = Queue::create(kfd, SDMA);
        let [vram, gtt, own] = [VRAM, GTT, USERPTR].map(|flags| kfd.usable(4 * MIB, flags).address);
        let shared = mmap(0, 4 * MIB, None);
        kfd.ioctl(0x20, [shared, 4 * MIB, pair(0, 1), pair(3, gpu_id(0))]).unwrap();
        for value in 1..=3 {
            queue.push_sdma(&[[11 | 2 << 30].as_slice(), &halves(vram), &[value, BYTES as u32 - 4]].concat());
            for (to, from) in [(gtt, vram), (own, gtt), (shared, own)] {
                queue.push_copy(to, from, BYTES + 4);
            }
            queue.drain();
            assert_eq!(
                [load::<u32>(shared), load(shared + BYTES - 4), load(shared + BYTES)],
                [value, value, 0]
            );
        }
    });
}

#[test]
fn the_copy_engine_copies_a_window() {
    with_driver(|kfd| {
        let (queue, [from, to]) =
            (Queue::create(kfd, SDMA), [GTT, VRAM].map(|it| kfd.usable(MIB, it).address));
        store(from, std::array::from_fn::<u32, 32, _>(|index| index as u32));
        // Two rows of two words in each of two slices, from (1, 1, 0) in a box of 4 by 4, to a box of 2 by 2.
        let source = [halves(from).as_slice(), &[1 | 1 << 16, 3 << 13, 15]].concat();
        let target = [halves(to).as_slice(), &[0, 1 << 13, 3]].concat();
        queue.push_sdma(&[[1 | 4 << 8 | 2 << 29].as_slice(), &source, &target, &[1 | 1 << 16, 1]].concat());
        queue.drain();
        assert_eq!(load::<[u32; 9]>(to), [5, 6, 9, 10, 21, 22, 25, 26, 0]);
    });
}

#[test]
fn the_copy_engine_waits_for_a_word_and_then_signals() {
    with_driver(|kfd| {
        let (queue, event) = (Queue::create(kfd, SDMA), kfd.create_event(0).unwrap());
        let words = kfd.usable(MIB, GTT).address;
        let at =
            |header: u32, word: u64, rest: &[u32]| [&[header], &halves(words + 8 * word)[..], rest].concat();
        queue.push_sdma(&at(8 | 3 << 28 | 1 << 31, 0, &[7, 0xf, 0]));
        queue.push_sdma(&at(5, 1, &[9]));
        queue.push_sdma(&at(10 | 47 << 25, 2, &[u32::MAX, u32::MAX, 0, 0, 0]));
        queue.push_sdma(&at(13 | 2 << 8, 3, &[]));
        queue.push_sdma(&[6, event]);
        queue.let_run(kfd);
        assert_eq!(load::<[u64; 4]>(words), [0; 4]);

        store(words, 0x17_u32);
        kfd.wait_for(event);
        let [_, fence, sum, time] = load::<[u64; 4]>(words);
        assert_eq!((fence, sum as i64, time > 0), (9, -1, true));
    });
}
