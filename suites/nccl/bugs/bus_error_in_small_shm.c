//@ report = "https://github.com/NVIDIA/nccl/issues/983"
//@ defect = "A `/dev/shm` that is too small gives a bus error"
//@ broken = "nccl-2.14.3"
//@ fixed = "nccl-2.22.3"
//@ when.packages.nccl = "2.12..2.19"
//@ outcome = "crash"
//@ found = { kind = "signal", signal = "SIGBUS", function = "ncclShmOpen" }
//@ faults = ["shm=64KiB"]
//@ expect.outcomes = ["reported"]
//@ expect.rules = [{ error = "ncclSystemError" }, { log = "NCCL WARN .*(failed to extend /dev/shm/nccl-|posix_fallocate)" }]
//@ ranks = 1
//@ without_mpi = true
//@ device = { kind = "cuda", at_least = 2, hardware_patience = "60s" }
//@ env = { NCCL_DEBUG = "WARN", NCCL_SOCKET_IFNAME = "lo", NCCL_P2P_DISABLE = "1", NCCL_CUMEM_ENABLE = "0", NCCL_CUMEM_HOST_ENABLE = "0" }

// Two GPUs form a communicator over shared memory. Run it where /dev/shm is small, as with `docker run --shm-size=64k`,
// and with the variables above. NCCL sizes its files with ftruncate, which reserves no space, and then writes to them.

#include <nccl.h>
#include <stdio.h>

int main(void) {
    ncclComm_t comms[2];
    ncclResult_t result = ncclCommInitAll(comms, 2, NULL);
    if (result != ncclSuccess) {
        printf("ncclCommInitAll: %s\n", ncclGetErrorString(result));
    }
    return result != ncclSuccess;
}
