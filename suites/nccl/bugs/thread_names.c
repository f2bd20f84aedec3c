//@ report = "https://github.com/NVIDIA/nccl/commit/7aa1c46fd551d5514474cfc55848219dc67ca683"
//@ defect = "`NCCL_SET_THREAD_NAME=1` segfaults"
//@ broken = "nccl-2.12.7"
//@ fixed = "nccl-2.12.12"
//@ when = { packages.nccl = "2.12.7..2.12.12", env.NCCL_SET_THREAD_NAME = "1" }
//@ outcome = "crash"
//@ found = { kind = "signal", signal = "SIGSEGV", function = "ncclSetThreadName" }
//@ ranks = 1
//@ without_mpi = true
//@ device = { kind = "cuda", hardware_patience = "60s" }
//@ env = { NCCL_DEBUG = "WARN", NCCL_SOCKET_IFNAME = "lo", NCCL_SET_THREAD_NAME = "1" }
//@ control.env.NCCL_SET_THREAD_NAME = "0"

// Run it with NCCL_SET_THREAD_NAME=1. NCCL names the thread of its proxy service before it has created that thread.
// The communicator is not destroyed, since in 2.12 that can crash too when it comes so soon.

#include <nccl.h>

int main(void) {
    ncclUniqueId id;
    ncclComm_t comm;
    return ncclGetUniqueId(&id) || ncclCommInitRank(&comm, 1, id, 0);
}
