//! Signals: counters by which a program learns that a copy is done.

use std::time::{Duration, Instant};

use rankle_device_model::ffi::{In, Out, complain, export};

use crate::agent::Agent;
use crate::runtime::{Runtime, Signal};
use crate::status::{Code, Status};

// The runtime's lock orders all operations, so one function serves every memory order.
export! {
    create as hsa_signal_create,
    destroy as hsa_signal_destroy,
    load as hsa_signal_load_acquire hsa_signal_load_relaxed hsa_signal_load_scacquire,
    wait as hsa_signal_wait_acquire hsa_signal_wait_relaxed hsa_signal_wait_scacquire,
    exchange as hsa_signal_store_relaxed hsa_signal_store_release hsa_signal_store_screlease,
    exchange as hsa_signal_silent_store_relaxed hsa_signal_silent_store_screlease,
    add as hsa_signal_add_acq_rel hsa_signal_add_acquire hsa_signal_add_relaxed,
    add as hsa_signal_add_release hsa_signal_add_scacq_screl,
    add as hsa_signal_add_scacquire hsa_signal_add_screlease,
    subtract as hsa_signal_subtract_acq_rel hsa_signal_subtract_acquire hsa_signal_subtract_relaxed,
    subtract as hsa_signal_subtract_release hsa_signal_subtract_scacq_screl,
    subtract as hsa_signal_subtract_scacquire hsa_signal_subtract_screlease,
    exchange as hsa_signal_exchange_acq_rel hsa_signal_exchange_acquire hsa_signal_exchange_relaxed,
    exchange as hsa_signal_exchange_release hsa_signal_exchange_scacq_screl,
    exchange as hsa_signal_exchange_scacquire hsa_signal_exchange_screlease,
    compare_and_swap as hsa_signal_cas_acq_rel hsa_signal_cas_acquire hsa_signal_cas_relaxed,
    compare_and_swap as hsa_signal_cas_release hsa_signal_cas_scacq_screl,
    compare_and_swap as hsa_signal_cas_scacquire hsa_signal_cas_screlease,
    and as hsa_signal_and_acq_rel hsa_signal_and_acquire hsa_signal_and_relaxed,
    and as hsa_signal_and_release hsa_signal_and_scacq_screl,
    and as hsa_signal_and_scacquire hsa_signal_and_screlease,
    or as hsa_signal_or_acq_rel hsa_signal_or_acquire hsa_signal_or_relaxed,
    or as hsa_signal_or_release hsa_signal_or_scacq_screl,
    or as hsa_signal_or_scacquire hsa_signal_or_screlease,
    xor as hsa_signal_xor_acq_rel hsa_signal_xor_acquire hsa_signal_xor_relaxed,
    xor as hsa_signal_xor_release hsa_signal_xor_scacq_screl,
    xor as hsa_signal_xor_scacquire hsa_signal_xor_screlease,
}

impl Runtime {
    /// The value of a signal.
    pub fn signal(&mut self, signal: Signal) -> Status<&mut i64> {
        self.signals.get_mut(&signal).ok_or(Code::INVALID_SIGNAL)
    }
}

extern "C" fn create(value: i64, count: u32, consumers: In<Agent>, result: Out<Signal>) -> Status {
    let mut runtime = Runtime::lock()?;
    runtime.check_agents(consumers, count)?;
    runtime.signals_made += 1;
    let signal = Signal(runtime.signals_made);
    result.set(signal)?;
    runtime.signals.insert(signal, value);
    Ok(())
}

extern "C" fn destroy(signal: Signal) -> Status {
    Runtime::lock()?.signals.remove(&signal).map(drop).ok_or(Code::INVALID_SIGNAL)
}

/// Changes a signal, and returns its previous value. These calls have no status, and any value could be taken for
/// "done".
fn update(signal: Signal, change: impl FnOnce(i64) -> i64) -> i64 {
    let before = Runtime::lock()
        .and_then(|mut runtime| runtime.signal(signal).map(|value| std::mem::replace(value, change(*value))));
    before.unwrap_or_else(|_| {
        complain(&format_args!("there is no HSA signal {}", signal.0));
        std::process::abort()
    })
}

/// Looking at a signal starts the copies that complete it.
extern "C" fn load(signal: Signal) -> i64 {
    let value = update(signal, |value| value);
    if let Ok(queue) = Runtime::lock().map(|runtime| runtime.queue) {
        // A copy that fails says so through its signal.
        let _ = queue.query(&queue.stream_fence(signal.stream()));
    }
    value
}

extern "C" fn exchange(signal: Signal, new: i64) -> i64 {
    update(signal, |_| new)
}

extern "C" fn compare_and_swap(signal: Signal, expected: i64, new: i64) -> i64 {
    update(signal, |value| if value == expected { new } else { value })
}

extern "C" fn add(signal: Signal, operand: i64) {
    update(signal, |value| value.wrapping_add(operand));
}

extern "C" fn subtract(signal: Signal, operand: i64) {
    update(signal, |value| value.wrapping_sub(operand));
}

extern "C" fn and(signal: Signal, operand: i64) {
    update(signal, |value| value & operand);
}

extern "C" fn or(signal: Signal, operand: i64) {
    update(signal, |value| value | operand);
}

extern "C" fn xor(signal: Signal, operand: i64) {
    update(signal, |value| value ^ operand);
}

extern "C" fn wait(signal: Signal, condition: u32, other: i64, nanoseconds: u64, _manner: u32) -> i64 {
    const EQUAL: u32 = 0;
    const NOT_EQUAL: u32 = 1;
    const LESS: u32 = 2;

    let start = Instant::now();
    loop {
        let value = load(signal);
        let is_met = match condition {
            EQUAL => value == other,
            NOT_EQUAL => value != other,
            LESS => value < other,
            _ => value >= other,
        };
        if is_met || start.elapsed() >= Duration::from_nanos(nanoseconds) {
            return value;
        }
        std::thread::sleep(Duration::from_micros(50));
    }
}
