//@ report = "https://github.com/NVIDIA/nccl/pull/2047"
//@ defect = "The interface in the subnet of an IPv4 `NCCL_COMM_ID` is the one that is refused"
//@ broken = "nccl-2.29.7"
//@ fixed = "nccl-2.22.3"
//@ when.packages.nccl = "2.29.2..=2.29.7"
//@ outcome = "reported"
//@ found = { kind = "returned_error", calls = ["ncclGetUniqueId"], error = "ncclSystemError" }
//@ rules = [{ log = "NCCL WARN NET/Socket : No usable listening interface found" }]
//@ expect.outcomes = ["clean"]
//@ ranks = 1
//@ without_mpi = true
//@ device = { kind = "cuda", hardware_patience = "60s" }
//@ only_loopback = true
//@ ports = [28901]
//@ env = { NCCL_DEBUG = "WARN", NCCL_SOCKET_IFNAME = "lo", NCCL_COMM_ID = "127.0.0.1:28901" }
//@ control.env.NCCL_COMM_ID = "[::1]:28901"

// Run it with NCCL_COMM_ID=127.0.0.1:28901, where loopback is the only interface. With any other interface there, NCCL
// takes that one, as NCCL_DEBUG=INFO shows.

#include <nccl.h>

int main(void) {
    ncclUniqueId id;
    ncclComm_t comm;
    return ncclGetUniqueId(&id) || ncclCommInitRank(&comm, 1, id, 0);
}
