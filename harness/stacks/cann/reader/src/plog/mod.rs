//! Reads CANN's logs: the driver's memory statistics, and chains of errors.
//!
//! ```no_run
//! use rankle_formats::plog::Summary;
//!
//! let (run, baseline) = (Summary::of("failed/log")?, Summary::of("good/log")?);
//! match run.compare(&baseline).as_deref() {
//!     Some([first, ..]) if first.grew() => println!("{} grew most", first.module),
//!     Some(_) => println!("no peak grew"),
//!     None => println!("not measured"),
//! }
//! # Ok::<(), rankle_formats::plog::Error>(())
//! ```

mod capacity;
mod compare;
mod damaged;
mod files;
mod header;
mod origin;
mod record;
mod reference;
mod repair;
mod report;
mod scan;
mod statistics;
mod summary;
mod table;
mod time;
mod usage;
mod words;

pub use capacity::{BadCapacity, Capacity, Fit};
pub use compare::Change;
pub use files::Error;
pub use header::{Header, headers};
pub use record::{Amount, MemoryRecord, Pool, module_id};
pub use reference::{FAR_ABOVE, JobKind, Reference, ReferenceComparison};
pub use report::Report;
pub use summary::{Chain, Counts, ErrorRecord, OnRecord, Place, Process, Row, Summary, Unreadable};
pub use time::Time;
pub use usage::{DeviceUsage, Held, Usage};
