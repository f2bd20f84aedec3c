//! Whether the program's results are right.

use super::Observations;
use crate::Record;

pub fn check(_record: &Record, _control: Option<&Record>, _seen: &mut Observations) {}
