// A communicator of all ranks, with a GPU for each.

#include "ccl.h"
#include "exchange.h"
#include "gpu.h"

static ncclComm_t communicator;

static inline void open_own_gpu(void) { gpu_open(getenv("WORKLOAD_GPU") ? atoi(getenv("WORKLOAD_GPU")) : own_rank()); }

// `number` tells apart the communicators of a job.
static inline ncclUniqueId shared_id(int number) {
    ncclUniqueId id;
    if (own_rank() == 0) CHECK(ncclGetUniqueId(&id));
    share(0, "id", number, &id, sizeof id);
    return id;
}

static inline void join_communicator(void) {
    open_own_gpu();
    CHECK(ncclCommInitRank(&communicator, rank_count(), shared_id(0), own_rank()));
}

// A collective only enqueues, so this is where its errors show.
static inline void poll_errors(void) {
    enum { IN_PROGRESS = 7 };
    ncclResult_t error;
    CHECK(ncclCommGetAsyncError(communicator, &error));
    if ((int)error != IN_PROGRESS) check("ncclCommGetAsyncError", error);
}

// A rank that is done must not take its memory from under a peer's kernel.
static inline void wait_for_peers(void) { meet(poll_errors); }
