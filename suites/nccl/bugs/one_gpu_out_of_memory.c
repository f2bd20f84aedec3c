//@ report = "https://github.com/NVIDIA/nccl/issues/582"
//@ defect = "A start on several GPUs hangs when one is out of memory"
//@ broken = "nccl-2.11.4"
//@ fixed = "nccl-2.14.3"
//@ when.packages.nccl = "..2.12"
//@ outcome = "hang"
//@ found = { kind = "waiting", calls = ["ncclCommInitAll"] }
//@ rules = [{ log = "NCCL WARN Cuda failure .*'out of memory'" }]
//@ expect.outcomes = ["reported"]
//@ expect.rules = [{ log = "NCCL WARN Cuda failure .*'out of memory'" }]
//@ ranks = 1
//@ without_mpi = true
//@ device = { kind = "cuda", at_least = 2, hardware_patience = "60s" }
//@ env = { NCCL_DEBUG = "WARN", NCCL_SOCKET_IFNAME = "lo" }
//@ control.args = ["1024"]

// The program takes all of the second GPU's memory but 4 MiB, or as many MiB as its argument says. That GPU's thread in
// ncclCommInitAll then fails, and the first GPU's thread waits for it.

#include <cuda_runtime_api.h>
#include <nccl.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    size_t left = (size_t)(argc > 1 ? atoi(argv[1]) : 4) << 20, free_bytes, total_bytes;
    void *taken;
    if (cudaSetDevice(1) || cudaMemGetInfo(&free_bytes, &total_bytes) || cudaMalloc(&taken, free_bytes - left)) {
        printf("cannot fill the second GPU\n");
        return 1;
    }

    ncclComm_t comms[2];
    ncclResult_t result = ncclCommInitAll(comms, 2, NULL);
    if (result != ncclSuccess) {
        printf("ncclCommInitAll: %s\n", ncclGetErrorString(result));
    }
    return result != ncclSuccess;
}
