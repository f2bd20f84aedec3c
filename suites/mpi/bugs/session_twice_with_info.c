//@ report = "https://github.com/open-mpi/ompi/issues/12854"
//@ defect = "Double free in the second session, while an info object exists"
//@ broken = "openmpi-5.0.5"
//@ fixed = "openmpi-5.0.6"
//@ when.packages.openmpi = "5.0.3..=5.0.5"
//@ outcome = "crash"
//@ found = { kind = "signal", signal = "SIGABRT", calls = ["MPI_Session_finalize"], line = "double free" }
//@ # glibc is sure to see the second free only while the block is in its cache. Otherwise the heap is damaged at random.
//@ env.GLIBC_TUNABLES = "glibc.malloc.tcache_count=65535"
//@ ranks = 1
//@ only_on = [{ packages.openmpi = "5.." }, { packages.mpich = "4.." }]
//@ # The broken releases crash after even one session, as they free an info object.
//@ control.args = ["1", "0"]
//@
//@ # A second session now and then hangs in the PMIx fence, which a single rank can do without.
//@ [[env_on]]
//@ when.packages.openmpi = "5.0.3.."
//@ env.OMPI_MCA_pmix_base_async_modex = "1"
//@ env.OMPI_MCA_pmix_base_collect_data = "0"
//@ env.OMPI_MCA_async_mpi_init = "1"
//@
//@ [[known]]
//@ source = "seen on 5.0.0 and 5.0.2, whose second session does not find its local rank"
//@ when.packages.openmpi = "5.0..=5.0.2"
//@ expect.outcomes = ["reported"]
//@ expect.rules = [{ found = { kind = "returned_error", error = "17", calls = ["MPI_Session_init"] } }]
//@
//@ [[known]]
//@ source = "https://github.com/pmodels/mpich/issues/6101"
//@ when.packages.mpich = "4.0"
//@ expect.outcomes = ["crash"]
//@ expect.rules = [{ found = { kind = "signal", signal = "SIGSEGV", calls = ["MPI_Session_init"] } }]
//@
//@ [[known]]
//@ source = "https://github.com/pmodels/mpich/issues/6101"
//@ when.packages.mpich = "4.1"
//@ expect = { outcomes = ["reported"], rules = [{ log = "PMI_Init failed" }] }

// Opens and closes one MPI-4 session after another, while it holds an info object. It exits with 1 if one fails.
//
// usage: session_twice_with_info [SESSIONS [HOLD_INFO]]

#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int sessions = argc > 1 ? atoi(argv[1]) : 2;
    int hold_info = argc > 2 ? atoi(argv[2]) : 1;

    MPI_Info info = MPI_INFO_NULL;
    if (hold_info) {
        MPI_Info_create(&info);
    }
    for (int number = 1; number <= sessions; number++) {
        MPI_Session session;
        if (MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) != MPI_SUCCESS ||
            MPI_Session_finalize(&session) != MPI_SUCCESS) {
            return 1;
        }
    }
    if (hold_info) {
        MPI_Info_free(&info);
    }
    return 0;
}
