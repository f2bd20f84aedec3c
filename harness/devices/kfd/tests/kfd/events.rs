//! Setting events, and waiting for them.

use crate::driver::with_driver;

const SIGNAL: u32 = 0;
const SET: u8 = 0x0a;

#[test]
fn a_wait_uses_an_event_up_and_its_age_still_tells() {
    with_driver(|kfd| {
        let event = kfd.create_event(SIGNAL).unwrap();
        let age_after = |age| kfd.wait(&[(event, age)], false, 0).unwrap().map(|data| data[0][0]);
        assert_eq!(age_after(1), None);
        kfd.ioctl(SET, [event.into()]).unwrap();
        assert_eq!([age_after(0), age_after(0), age_after(1), age_after(2)], [Some(0), None, Some(2), None]);
    });
}

#[test]
fn a_wait_for_all_needs_each() {
    with_driver(|kfd| {
        let events = [(); 2].map(|()| (kfd.create_event(SIGNAL).unwrap(), 1));
        let is_over = |needs_all| kfd.wait(&events, needs_all, 1).unwrap().is_some();
        kfd.ioctl(SET, [events[0].0.into()]).unwrap();
        assert_eq!([is_over(false), is_over(true)], [true, false]);
        std::thread::scope(|scope| {
            scope.spawn(|| kfd.ioctl(SET, [events[1].0.into()]).unwrap());
            assert!(kfd.wait(&events, true, u32::MAX).unwrap().is_some());
        });
    });
}

#[test]
fn the_id_of_a_destroyed_event_is_invalid_until_it_is_given_out_again() {
    with_driver(|kfd| {
        assert_eq!([(); 3].map(|()| kfd.create_event(SIGNAL).unwrap()), [1, 2, 3]);
        kfd.ioctl(0x09, [2]).unwrap();
        assert_eq!(kfd.wait(&[(2, 0)], false, 0), Err(libc::EINVAL));
        assert_eq!([(); 2].map(|()| kfd.create_event(SIGNAL).unwrap()), [2, 4]);
    });
}
