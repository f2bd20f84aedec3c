//! The memory model that the virtual drivers share. It knows no vendor.
//!
//! A job's devices are a folder, the [`Ledger`]. Whoever launches the job creates it and names it to
//! every rank in [`DEVICE_VARIABLE`]; anyone who can reach the folder can take a [`Snapshot`].
//!
//! A driver joins the ledger with a [`Session`], which holds buffers, and gives them addresses from
//! an [`AddressSpace`]. [`Memory`] puts the two together for drivers whose calls deal in pointers.
//! A [`Queue`] runs the copies, kernels and callbacks that a process puts on its streams.
//!
//! ```
//! use rankle_device_model::{Access, Config, Ledger, Memory, Session};
//!
//! let folder = tempfile::tempdir()?;
//! let ledger = Ledger::create(folder.path(), &Config::default())?;
//! let mut sender = Memory::new(Session::join(&ledger, Some(0))?, Access::DeviceOnly)?;
//! let mut receiver = Memory::new(Session::join(&ledger, Some(1))?, Access::DeviceOnly)?;
//!
//! let buffer = sender.allocate(0, 2 << 20, 0)?;
//! receiver.import(&sender.export(buffer)?, 0)?;
//! sender.release(buffer)?;
//!
//! let held = &ledger.snapshot()?.held[0];
//! assert_eq!((held.bytes, held.owner, &held.holders[..]), (2 << 20, Some(0), &[1][..]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![warn(missing_docs)]

mod address;
mod amd_gpu;
mod buffer;
mod cann;
mod config;
mod counted_handle;
mod error;
pub mod ffi;
mod folder;
mod identity;
mod ledger;
mod libraries;
mod lock;
mod memory;
mod notice;
mod physical;
mod queue;
mod reservation;
mod session;
mod shared_event;
mod snapshot;
mod spans;
mod sysfs;
mod table;
mod task;
mod transfer;
mod virtual_memory;

pub use address::AddressSpace;
pub use amd_gpu::AmdGpu;
pub use buffer::Buffer;
pub use cann::CannInstallation;
pub use config::{AddressPolicy, Config, KernelDriver, charge as footprint};
pub use counted_handle::CountedHandle;
pub use error::{Error, Result};
pub use identity::Identity;
pub use ledger::Ledger;
pub use libraries::{LIBRARIES, Library};
pub use memory::{Access, Kind, Memory, Region};
pub use notice::Notice;
pub use physical::Physical;
pub use queue::{Completion, Event, Failure, Fence, Queue, Residence, Stream, StreamKind, Work};
pub use reservation::{Reservation, is_all_mapped, page_size};
pub use session::{Handle, Session, rank_from_env};
pub use shared_event::{PendingRecordings, SharedEvent};
pub use snapshot::{DeviceUse, HeldBuffer, RankKernelFault, RankUse, Snapshot};
pub use spans::Spans;
pub use sysfs::Sysfs;
pub use table::Counters;
pub use task::{KernelFault, KernelFaultKind, Progress, Task};
pub use transfer::{Mapped, Span};
pub use virtual_memory::GRANULARITY;

/// The environment variable that names the ledger's folder. Without it there is no device.
pub const DEVICE_VARIABLE: &str = "RANKLE_VIRTUAL_DEVICE";

/// The environment variable that names a folder in which jobs keep the GPU code that they have unpacked.
pub const CODE_CACHE_VARIABLE: &str = "RANKLE_CODE_CACHE";

/// The environment variable that holds the rank of a process.
pub const RANK_VARIABLE: &str = "RANKLE_RANK";
