//! Starting and ending MPI, and what every workload needs of it.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Request};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{AsRaw, Communicator, Equivalence};
use rankle_workload::{Job, Step, succeeded};

/// What a receive buffer holds until data arrives. No rank sends it.
pub const UNWRITTEN: i32 = -1;

#[derive(Clone, Copy)]
pub struct World<'job> {
    pub job: &'job Job,
    pub comm: MPI_Comm,
    pub int: MPI_Datatype,
    pub rank: i32,
    pub size: i32,
}

impl<'job> World<'job> {
    /// Runs `workload` between init and finalize. After an error there is no finalize, which could block.
    pub fn run(job: &'job Job, fatal_errors: bool, workload: impl FnOnce(&Self) -> Step) -> Step {
        // SAFETY: MPI allows null for both arguments.
        succeeded(unsafe { ffi::MPI_Init(null_mut(), null_mut()) })?;
        let world = SimpleCommunicator::world();
        let (comm, int) = (world.as_raw(), i32::equivalent_datatype().as_raw());
        if !fatal_errors {
            // SAFETY: the handles are predefined. An error that has no communicator goes to one of the two.
            unsafe {
                succeeded(ffi::MPI_Comm_set_errhandler(comm, ffi::RSMPI_ERRORS_RETURN))?;
                succeeded(ffi::MPI_Comm_set_errhandler(ffi::RSMPI_COMM_SELF, ffi::RSMPI_ERRORS_RETURN))?;
            }
        }
        workload(&Self { job, comm, int, rank: world.rank(), size: world.size() })?;
        // SAFETY: it takes no arguments.
        succeeded(unsafe { ffi::MPI_Finalize() })
    }

    /// The ranks before and after this one, in a ring.
    pub fn neighbours(&self) -> (i32, i32) {
        ((self.rank + self.size - 1) % self.size, (self.rank + 1) % self.size)
    }
}

/// The handle that `call` stores.
pub fn create<Handle>(call: impl FnOnce(*mut Handle) -> c_int) -> Step<Handle> {
    let mut handle = MaybeUninit::zeroed();
    succeeded(call(handle.as_mut_ptr()))?;
    // SAFETY: a handle is an integer or a pointer, for which zero is valid too.
    Ok(unsafe { handle.assume_init() })
}

/// Starts a request with `start`, and waits for it.
pub fn complete(start: impl FnOnce(*mut MPI_Request) -> c_int) -> Step {
    let mut request = create(start)?;
    // SAFETY: the call that succeeded has stored a request.
    succeeded(unsafe { ffi::MPI_Wait(&mut request, ffi::RSMPI_STATUS_IGNORE) })
}

/// What `sender` sends at `index`. Small, so that sums over many ranks fit.
pub fn element(sender: i32, round: u32, index: usize) -> i32 {
    1 + ((sender as usize * 7919 + round as usize * 104_729 + index) % 65_521) as i32
}
