//! A stored history, against the plain list of what was pushed.

use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use rankle_protocol::call::Call;
use rankle_protocol::history::{Entries, Entry, History, KEPT, KEPT_REQUESTS, Recorder};

fn entry() -> impl Strategy<Value = Entry> {
    let call = prop_oneof![select(Call::ALL), select(&[Call::MpiBcast, Call::MpiSend])];
    let place = || prop::option::of(0..u8::MAX);
    (call, any::<(u64, i64, i32, i32, bool)>(), place(), place()).prop_map(
        |(call, (group, count, peer, tag, receives), datatype, operation)| Entry {
            member: count as u16 >> 1,
            call,
            group,
            key: 0,
            count,
            peer,
            tag,
            datatype,
            operation,
            receives,
        },
    )
}

/// Numbered entries, as many as fall on either side of what is kept.
fn entries() -> impl Strategy<Value = Vec<Entry>> {
    let length = prop_oneof![0..6 * KEPT, KEPT - 1..=KEPT + 1, 2 * KEPT - 1..=2 * KEPT + 1];
    (prop::collection::vec(entry(), 1..4), length).prop_map(|(kinds, length)| {
        (0..).zip(kinds.iter().cycle()).map(|(key, kind)| Entry { key, ..*kind }).take(length).collect()
    })
}

fn first_and_last(mut kept: Vec<Entry>) -> Entries {
    let has_gap = kept.len() > 2 * KEPT;
    if has_gap {
        kept.drain(KEPT..kept.len() - KEPT);
    }
    Entries { kept, has_gap }
}

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn the_ends_of_any_history_are_kept_and_a_cut_file_tells_nothing(
        entries in entries(),
        awaited in prop::collection::vec(any::<u64>(), 0..2 * KEPT_REQUESTS),
        cut: Index,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("history.bin");
        let recorder = Recorder::create(&path).unwrap();
        entries.iter().for_each(|entry| recorder.push(*entry));
        recorder.await_requests(awaited.len(), awaited.iter().copied());
        drop(recorder);

        let (collectives, messages) = entries.into_iter().partition(|entry| entry.call.is_collective());
        let expected = History {
            process: Some(std::process::id()),
            collectives: first_and_last(collectives),
            messages: first_and_last(messages),
            awaited_count: awaited.len() as u64,
            awaited: awaited.into_iter().take(KEPT_REQUESTS).collect(),
        };
        prop_assert_eq!(History::read(std::fs::File::open(&path).unwrap(), &Default::default()), expected);

        let bytes = fs::read(&path).unwrap();
        fs::write(&path, &bytes[..cut.index(bytes.len())]).unwrap();
        prop_assert_eq!(History::read(std::fs::File::open(&path).unwrap(), &Default::default()), History::default());
    }

    /// The words are the format, the process, the number of requests and the number of collectives.
    #[test]
    fn damaged_lengths_invent_no_entry(entries in entries(), word in prop_oneof![0..3_usize, Just(3 + KEPT_REQUESTS)], value: u64, shift in 0..64) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("history.bin");
        let recorder = Recorder::create(&path).unwrap();
        entries.iter().for_each(|entry| recorder.push(*entry));
        drop(recorder);
        let mut bytes = fs::read(&path).unwrap();
        bytes.as_chunks_mut().0[word] = u64::to_ne_bytes(value >> shift);
        fs::write(&path, bytes).unwrap();

        let History { collectives, awaited, .. } = History::read(std::fs::File::open(&path).unwrap(), &Default::default());
        prop_assert!(collectives.kept.len() <= 2 * KEPT && awaited.len() <= KEPT_REQUESTS);
        prop_assert!(collectives.kept.iter().all(|entry| entries.get(entry.key as usize) == Some(entry)));
    }
}
