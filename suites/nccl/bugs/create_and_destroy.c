//@ report = "https://github.com/NVIDIA/nccl/issues/649"
//@ defect = "Each communicator leaks the stack of a thread that is never joined"
//@ broken = "nccl-2.11.4"
//@ fixed = "nccl-2.22.3"
//@ when.packages.nccl = "..2.12.10"
//@ outcome = "leak"
//@ found = { kind = "growth", resource = "mapped", function = "bootstrapCreateRoot" }
//@ sample_on = "ncclCommGetAsyncError"
//@ watch = ["heap", "mapped", "fds", "threads", "device"]
//@ ranks = 1
//@ without_mpi = true
//@ device = { kind = "cuda", hardware_patience = "60s" }
//@ env = { NCCL_DEBUG = "WARN", NCCL_SOCKET_IFNAME = "lo" }
//@ control.args = ["keep"]
//@ toolchains = ["nccl-2.11.4", "nccl-2.14.3", "nccl-2.22.3"]
//@ # 2.12 often crashes when a communicator is destroyed so soon: it frees what its proxy is still reading.
//@ only_on = [{ packages.nccl = "..2.12" }, { packages.nccl = "2.13.." }]
//@
//@ [[known]]
//@ source = "seen on 2.14.3: built with a CUDA before 11.3, ncclStrongStreamDestruct does not destroy its event"
//@ when.packages.nccl = "2.14.3"
//@ expect.outcomes = ["leak"]
//@ expect.rules = [{ found = { kind = "growth", resource = "heap", function = "ncclStrongStreamConstruct" } }]

// In each round, the program replaces its communicator with a new one. With any argument, it keeps the first.

#include <nccl.h>

enum { ROUNDS = 32 };

static int create(ncclComm_t *comm) {
    ncclUniqueId id;
    return ncclGetUniqueId(&id) || ncclCommInitRank(comm, 1, id, 0);
}

int main(int argc, char **argv) {
    (void)argv;
    ncclComm_t comm;
    if (create(&comm)) {
        return 1;
    }
    for (int round = 0; round < ROUNDS; round++) {
        ncclResult_t state;
        if (argc == 1 && (ncclCommDestroy(comm) || create(&comm))) {
            return 1;
        }
        if (ncclCommGetAsyncError(comm, &state) || state != ncclSuccess) {
            return 1;
        }
    }
    return ncclCommDestroy(comm);
}
