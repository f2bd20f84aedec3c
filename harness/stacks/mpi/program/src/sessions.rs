//! MPI-4 sessions. Their functions are looked up, so that this program still loads on an older MPI.

use std::ffi::c_int;

use mpi::ffi::{self, MPI_Errhandler, MPI_Info};
use rankle_protocol::workload::Sessions;
use rankle_workload::{Job, Library, Step, succeeded};

use crate::world::create;

/// Has room for the handle of either ABI.
type Session = usize;

rankle_workload::functions! {
    struct Mpi4 {
        fn MPI_Session_init(MPI_Info, MPI_Errhandler, *mut Session) -> c_int;
        fn MPI_Session_finalize(*mut Session) -> c_int;
    }
}

pub fn run(job: &Job, workload: &Sessions) -> Step {
    let mpi = Mpi4::load(&Library::linked())?;
    // SAFETY: each call gets predefined handles, or the place of one. MPI-4 allows info objects at any time.
    unsafe {
        let info = workload.hold_info.then(|| create(|info| ffi::MPI_Info_create(info))).transpose()?;
        for _ in 0..workload.sessions {
            let open =
                |session| (mpi.MPI_Session_init)(ffi::RSMPI_INFO_NULL, ffi::RSMPI_ERRORS_RETURN, session);
            let mut session = create(open)?;
            succeeded((mpi.MPI_Session_finalize)(&mut session))?;
            job.end_round(0);
        }
        info.map_or(Ok(()), |mut info| succeeded(ffi::MPI_Info_free(&mut info)))
    }
}
