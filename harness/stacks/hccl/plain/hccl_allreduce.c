// In each round the ranks create HCCL communicators, sum ints over each, and destroy them.

#include "exchange.h"
#include "npu.h"

#define COUNT 1024
#define SUMS 1
#define COMMUNICATORS 1
#define ROUNDS 1
// Whether the upper half of the ranks is a second job, which starts on the NPUs of the first.
#define SECOND_JOB 0
// Whether HCCL's memory in CANN's logs is to be compared with the manual, which this program leaves to its reader.
#define CHECK_MEMORY 0

typedef struct { char bytes[4108]; } HcclRootInfo;
int HcclGetRootInfo(HcclRootInfo *info);
int HcclCommInitRootInfo(uint32_t ranks, const HcclRootInfo *info, uint32_t rank, void **communicator);
int HcclCommDestroy(void *communicator);
int HcclAllReduce(void *send, void *receive, uint64_t count, int datatype, int operation, void *communicator, void *stream);
enum { INT32 = 2, FLOAT32 = 4, SUM = 0 };

// One buffer holds the terms, a guard, the result and a guard.
enum { GUARD = 1024, RESULT = COUNT + GUARD, INTS = 2 * (COUNT + GUARD) };

// The ranks that share this rank's communicators.
static int first_rank, end_rank;

// CANN's codes, such as EI0005, are only in this text.
static void print_recent_error(int status, void *unused) {
    const char *(*recent)(void) = dlsym(RTLD_DEFAULT, "aclGetRecentErrMsg");
    const char *text = status != 0 && recent ? recent() : NULL;
    if (text) fprintf(stderr, "%s\n", text);
}

static void *join(int number) {
    HcclRootInfo info;
    void *communicator;
    if (own_rank() == first_rank) CHECK(HcclGetRootInfo(&info));
    share(first_rank, "root-info", number, &info, sizeof info);
    CHECK(HcclCommInitRootInfo(end_rank - first_rank, &info, own_rank() - first_rank, &communicator));
    return communicator;
}

static int term(int rank, int number, size_t index) { return 1 + rank * 1000 + number + index % 1000; }

static int sum_of_terms(int number, size_t index) {
    int sum = 0;
    for (int rank = first_rank; rank < end_rank; rank++) sum += term(rank, number, index);
    return sum;
}

static void sum(void *communicator, int number) {
    size_t bytes = INTS * sizeof(int);
    int *host = memset(allocate(bytes), GUARD_BYTE, bytes), datatype = getenv("WORKLOAD_HCCL_FLOATS") ? FLOAT32 : INT32;
    for (size_t index = 0; index < COUNT; index++) host[index] = term(own_rank(), number, index);
    void *buffer, *stream;
    CHECK(aclrtMalloc(&buffer, bytes, HUGE_PAGES_FIRST));
    npu_write(buffer, host, bytes);
    CHECK(aclrtCreateStream(&stream));
    CHECK(HcclAllReduce(buffer, (int *)buffer + RESULT, COUNT, datatype, SUM, communicator, stream));
    CHECK(aclrtSynchronizeStream(stream));
    CHECK(aclrtDestroyStream(stream));
    npu_read(host, buffer, bytes);
    VERIFY("the sum", host + RESULT, COUNT, sum_of_terms(number, index));
    verify_guard("before the sum", host + COUNT, GUARD * sizeof(int));
    verify_guard("past the sum", host + RESULT + COUNT, GUARD * sizeof(int));
    CHECK(aclrtFree(buffer));
    free(host);
}

int main(void) {
    unset_if_empty("HCCL_HOST_SOCKET_PORT_RANGE");
    unset_if_empty("HCCL_NPU_SOCKET_PORT_RANGE");
    unset_if_empty("HCCL_DFS_CONFIG");
    unset_if_empty("HCCL_OP_EXPANSION_MODE");
    int split = SECOND_JOB ? rank_count() / 2 : rank_count(), is_first_job = own_rank() < split;
    first_rank = is_first_job ? 0 : split;
    end_rank = is_first_job ? split : rank_count();
    npu_open(own_rank() - first_rank);
    on_exit(print_recent_error, NULL);

    for (int round = 0; round < ROUNDS; round++) {
        void *communicators[COMMUNICATORS];
        if (!is_first_job) meet(NULL);
        for (int place = 0; place < COMMUNICATORS; place++) {
            communicators[place] = join(round * COMMUNICATORS + place);
            for (int number = 0; number < SUMS; number++) sum(communicators[place], number);
        }
        if (is_first_job) meet(NULL);
        meet(NULL);  // A rank that has left a sum out must not also take its links away.
        for (int place = 0; place < COMMUNICATORS; place++) CHECK(HcclCommDestroy(communicators[place]));
        end_round_together();
    }
    npu_close();
    return 0;
}
