/* The C interface of RCCL, for one or two ranks. It says nothing about the real one. */
#include "../../ascend/doubles/ranks.h"

bool stream_is_stuck;
int hipGetDevice(int *device);
int hipMemcpyDtoH(void *to, const void *from, size_t bytes);
int hipMemcpyHtoD(void *to, const void *from, size_t bytes);

typedef struct {
    char internal[128];
} unique_id;

typedef struct {
    int ranks, rank, step;
} communicator;

/* Gives `bytes` to the other rank, and returns its own. */
static void *trade(communicator *own, const void *data, size_t bytes) {
    return swap(0, own->rank, own->ranks - 1 - own->rank, own->step++, data, bytes);
}

static bool peer_has_same(communicator *own, size_t number) {
    size_t *theirs = trade(own, &number, sizeof number);
    bool same = *theirs == number;
    free(theirs);
    return same;
}

/* RCCL on a gfx942 or gfx950 with older firmware. */
static bool refuses_to_start(void) {
    const char *setting = getenv("HSA_NO_SCRATCH_RECLAIM");
    return !setting || strcmp(setting, "1") != 0;
}

int ncclGetUniqueId(unique_id *id) {
    if (refuses_to_start()) return 2;
    printf("interface=%s\n", getenv("NCCL_SOCKET_IFNAME"));
    for (int at = 0; at < 128; at++) id->internal[at] = 127 - at;
    return 0;
}

int ncclCommInitRank(communicator **made, int ranks, unique_id id, int rank) {
    if (refuses_to_start()) return 2;
    assert(strcmp(getenv("NCCL_COMM_BLOCKING"), "1") == 0);
    int device = -1;
    for (int at = 0; at < 128; at++) assert(id.internal[at] == 127 - at);
    assert(hipGetDevice(&device) == 0);
    const char *root = getenv("NCCL_COMM_ID");
    printf("rank=%d ranks=%d device=%d root=%s\n", rank, ranks, device, root ? root : "");
    communicator *own = *made = malloc(sizeof *own);
    *own = (communicator){.ranks = ranks > 1 ? 2 : 1, .rank = rank};
    return peer_has_same(own, ranks) ? 0 : 5;
}

int ncclAllReduce(const void *terms, void *result, size_t count, int type, int operation, communicator *own,
                  void *stream) {
    assert(type == 2 && operation == 0 && stream == NULL);
    if (own->step == 1) printf("count=%zu\n", count);
    if (!peer_has_same(own, count)) return 4;
    if (told_to("leak")) assert(malloc(160));
    stream_is_stuck = own->rank == 0 && (told_to("in_progress") || told_to("fail_later"));

    int *sums = calloc(count + 1, sizeof(int));
    assert(hipMemcpyDtoH(sums, terms, count * sizeof(int)) == 0);
    int *theirs = trade(own, sums, count * sizeof(int));
    for (size_t at = 0; own->ranks == 2 && at < count - told_to("drop_last"); at++) sums[at] += (unsigned)theirs[at];
    assert(hipMemcpyHtoD(result, sums, (count + told_to("overrun")) * sizeof(int)) == 0);
    free(sums);
    free(theirs);
    return 0;
}

int ncclCommGetAsyncError(communicator *own, int *error) {
    *error = !stream_is_stuck ? 0 : told_to("fail_later") ? 6 : told_to("in_progress") ? 7 : 0;
    return 0;
}

int ncclCommDestroy(communicator *own) {
    printf("destroyed\n");
    free(own);
    return 0;
}

int ncclGetVersion(int *version) { return *version = 22203, 0; }

/* These are looked up, and never called. */
int ncclGroupStart(void) { abort(); }
int ncclGroupEnd(void) { abort(); }
int ncclRedOpCreatePreMulSum(void) { abort(); }
int ncclRedOpDestroy(void) { abort(); }
int ncclBroadcast(void) { abort(); }
int ncclReduce(void) { abort(); }
int ncclAllGather(void) { abort(); }
int ncclReduceScatter(void) { abort(); }
int ncclSend(void) { abort(); }
int ncclRecv(void) { abort(); }
