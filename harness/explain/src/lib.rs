//! Finds the first cause of a failure in a job's logs, from the tables in the stacks' files.
//!
//! ```
//! use rankle_explain::{Logs, Tables};
//! use rankle_toolchain::stack::Stack;
//!
//! let tables = Tables::new(Stack::built_in());
//! let mut logs = Logs::new(&tables);
//! logs.add("job.out", "starting\nThere are not enough slots available in the system\n".as_bytes())?;
//! assert_eq!(logs.explain().causes[0].to_string(), "not_enough_slots (mpi), at job.out:2");
//! # Ok::<(), std::io::Error>(())
//! ```

#![warn(missing_docs)]

mod explanation;
mod logs;
mod phrases;
mod scan;
mod sieve;
mod tables;
mod time;

pub use explanation::{Cause, Explanation, Quote};
pub use logs::Logs;
pub use tables::Tables;
