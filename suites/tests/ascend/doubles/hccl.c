/* The C interface of HCCL, for communicators of two ranks. */
#include "ranks.h"

typedef struct {
    int team;
    char opaque[4104];
} root_info;
_Static_assert(sizeof(root_info) == 4108, "as measured");

typedef struct {
    int team, rank, step;
    void *buffer;
} communicator;

static char recent[128];

const char *aclGetRecentErrMsg(void) {
    return recent[0] ? recent : NULL;
}

int HcclGetRootInfo(root_info *info) {
    static int made;
    printf("host ports=%s\n", getenv("HCCL_HOST_SOCKET_PORT_RANGE") ?: "unset");
    printf("npu ports=%s\n", getenv("HCCL_NPU_SOCKET_PORT_RANGE") ?: "unset");
    info->team = 1000 * atoi(getenv("RANKLE_RANK")) + made++;
    memset(info->opaque, 'r', sizeof info->opaque);
    return 0;
}

int HcclCommInitRootInfo(uint32_t ranks, const root_info *info, uint32_t rank, communicator **made) {
    assert(ranks == 2 && rank < 2 && info->opaque[4103] == 'r');
    *made = malloc(sizeof **made);
    **made = (communicator){.team = info->team, .rank = rank, .step = 1};
    free(swap(info->team, rank, 1 - rank, 0, "", 1));
    printf("team=%d rank=%u\n", info->team, rank);
    return aclrtMalloc(&(*made)->buffer, 8 << 20, 0);
}

int HcclCommDestroy(communicator *own) {
    int status = told_to("leak") ? 0 : aclrtFree(own->buffer);
    free(own);
    return status;
}

int HcclAllReduce(void *terms, void *sums, uint64_t count, int type, int op, communicator *own, void *stream) {
    struct {
        uint64_t count;
        int type, ints[1025];
    } ours = {count, type, {0}}, *theirs;
    assert(count <= 1024 && op == 0 && stream);
    assert(aclrtMemcpy(ours.ints, 4 * count, terms, 4 * count, TO_HOST) == 0);
    theirs = swap(own->team, own->rank, 1 - own->rank, own->step++, &ours, sizeof ours);
    if (theirs->count != count || theirs->type != type) {
        snprintf(recent, sizeof recent, "the double got count=%lu type=%d", count, type);
        return 4;
    }
    for (uint64_t at = told_to("miscount"); at < count; at++) ours.ints[at] += theirs->ints[at];
    free(theirs);
    size_t bytes = 4 * (count + told_to("overrun"));
    return aclrtMemcpy(sums, bytes, ours.ints, bytes, TO_DEVICE);
}
