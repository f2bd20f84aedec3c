//! A rank's events, whole, cut short by a kill, and damaged.

use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use rankle_protocol::event::{Event, EventLog, Time, read_events};
use rankle_protocol::sample::{Resource, Sample};
use tempfile::NamedTempFile;

fn event() -> impl Strategy<Value = Event> {
    const TEXT: &str = "(?s).{0,12}";
    let held = prop::collection::btree_map(select(Resource::ALL), any::<u64>(), 0..4);
    prop_oneof![
        (any::<usize>(), TEXT).prop_map(|(fault, detail)| Event::Receipt { fault, detail }),
        (TEXT, any::<i64>(), prop::option::of(TEXT), prop::option::of(TEXT))
            .prop_map(|(call, code, class, message)| Event::Error { call, code, class, message }),
        (TEXT, any::<[u64; 2]>()).prop_map(|(call, [size, address])| Event::SymmetricBlock {
            call,
            size,
            address
        }),
        (any::<(u64, Option<u64>)>(), held).prop_map(|((round, buffer), held)| Event::Sample(Sample {
            round,
            buffer,
            held,
            ..Sample::default()
        })),
        TEXT.prop_map(|path| Event::Libraries { paths: vec![path.into()] }),
        (TEXT, any::<i64>()).prop_map(|(name, value)| Event::Note { name, value: value.into() }),
    ]
}

/// Two writers take turns, as a rank and its supervisor do.
fn written(events: &[Event]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    let logs = [(); 2].map(|()| EventLog::open(file.path()).unwrap());
    logs.iter().cycle().zip(events).for_each(|(log, event)| log.emit(event));
    file
}

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn a_kill_loses_only_the_event_being_written(events in prop::collection::vec(event(), 1..8), cut: Index) {
        let file = written(&events);
        prop_assert_eq!(&Vec::from_iter(read_events(&fs::read(&file).unwrap()[..]).unwrap().into_iter().map(|it| it.0)), &events);

        let bytes = fs::read(&file).unwrap();
        let kept = &bytes[..cut.index(bytes.len())];
        file.as_file().set_len(kept.len() as u64).unwrap();
        let whole = kept.iter().filter(|byte| **byte == b'\n').count();
        prop_assert_eq!(&Vec::from_iter(read_events(&fs::read(&file).unwrap()[..]).unwrap().into_iter().map(|it| it.0)), &events[..whole]);
    }

    #[test]
    fn a_damaged_event_is_an_error_that_names_its_line(events in prop::collection::vec(event(), 1..8), place: Index) {
        let file = written(&events);
        let mut bytes = fs::read(&file).unwrap();
        let place = place.index(bytes.len() - 1);
        bytes[place] = 0;
        fs::write(&file, &bytes).unwrap();
        let line = 1 + bytes[..place].iter().filter(|byte| **byte == b'\n').count();
        let message = read_events(&fs::read(&file).unwrap()[..]).unwrap_err().to_string();
        prop_assert!(message.starts_with(&format!("line {line} is not an event: ")), "{message}");
    }
}

#[test]
fn an_event_that_a_kill_cut_short_does_not_spoil_the_next_writers() {
    let cut =
        r#"{"event":"error","call":"MPI_Send","code":1,"class":null,"message":"a {\"event\": b","at":5}"#;
    let next = r#"{"event":"receipt","fault":0,"detail":"cut","at":7}"#;
    let expected = [(Event::Receipt { fault: 0, detail: "cut".into() }, Some(Time(7)))];
    for length in 1..=cut.len() {
        let text = format!("{}{next}\n", &cut[..length]);
        assert_eq!(read_events(text.as_bytes()).unwrap(), expected, "{text}");
    }
}
