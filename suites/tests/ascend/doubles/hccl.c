/* The C interface of HCCL, for communicators of two ranks. CANN is 850 for 8.5.0, and its texts are that release's
 * on the chip that ACL names. As in CANN, the OPERATORS are a library of their own, which is linked to the rest. */
#include <arpa/inet.h>
#include <fcntl.h>

#include "ranks.h"

typedef struct {
    int team;
    char opaque[4104];
} root_info;
_Static_assert(sizeof(root_info) == 4108, "as in hccl_types.h");

typedef struct {
    int team, rank, step;
    void *buffer;
} communicator;

enum { PARA = 1, INTERNAL = 4, UNAVAIL = 7, TIMEOUT = 9, NETWORK = 19 };

static bool is_950(void) {
    return strstr(chip_name(), "Ascend950");
}

#ifndef OPERATORS

static bool is_taken(int port) {
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    bool taken = bind(listener, (struct sockaddr *)&address, sizeof address) != 0;
    close(listener);
    return taken;
}

static int refuse_host_port(void) {
    if (CANN < 900) {
        report("Communication_Error_Bind_IP_Port(EJ0003): Failed to bind the IP port. Reason: The IP address and port "
               "have been bound already.");
    } else if (is_950() && CANN < 910) {
        plog_error("[ListenStart][RaSocket]errNo[0x000000000500000b] ra socket listen start fail, return[128205]");
    } else {
        report("Communication_Error_Bind_IP_Port(EI0019): Failed to enable listening for the host network adapter "
               "socket. Reason: The IP address 127.0.0.1 and port 60000 have already been bound.");
    }
    return is_950() ? NETWORK : UNAVAIL;
}

int HcclGetRootInfo(root_info *info) {
    static int made;
    const char *base_port = getenv("HCCL_IF_BASE_PORT"), *range = getenv("HCCL_HOST_SOCKET_PORT_RANGE");
    printf("host ports=%s\n", range ?: "unset");
    printf("npu ports=%s\n", getenv("HCCL_NPU_SOCKET_PORT_RANGE") ?: "unset");
    printf("mode=%s\n", getenv("HCCL_OP_EXPANSION_MODE") ?: "unset");
    if (atoi(getenv("HCCL_RDMA_SL") ?: "4") > 7) {
        report(CANN < 900 ? "EI0001: Environment variable [HCCL_RDMA_SL] is invalid. Reason: Value range[0, 7]."
                          : "EI0001: Value 1000 for environment variable [HCCL_RDMA_SL] is invalid.");
        return PARA;
    }
    if (base_port && !range && is_taken(atoi(base_port))) return refuse_host_port();
    info->team = 1000 * atoi(getenv("RANKLE_RANK")) + made++;
    memset(info->opaque, 'r', sizeof info->opaque);
    return 0;
}

/* A process keeps the one port of its NPU, unless it may choose another. */
static bool takes_npu_port(uint32_t npu) {
    static bool has_it;
    char path[4096];
    snprintf(path, sizeof path, "%s/exchange/double-port-%u", getenv("RANKLE_JOB"), npu);
    has_it = has_it || getenv("HCCL_NPU_SOCKET_PORT_RANGE") || close(open(path, O_CREAT | O_EXCL, 0600)) == 0;
    return has_it;
}

int HcclCommInitRootInfo(uint32_t ranks, const root_info *info, uint32_t rank, communicator **made) {
    assert(ranks == 2 && rank < 2 && info->opaque[4103] == 'r');
    if (told_to("time out")) {
        plog_error(is_950() ? "[RankInfoDetectService::GetConnections] server get sockets timeout[120 s]"
                            : "[InitGroupStage][RanktableDetect]topo exchange server get socket timeout! timeout[120 s]");
        return TIMEOUT;
    }
    if (!takes_npu_port(rank)) {
        plog_error(is_950() ? "[SocketManager::ServerInit] Device 0 listen the port 16666 failed, maybe other process be listen it"
                            : "socket type[0], listen on ip[192.0.2.1] and specific port[16666] fail.");
        return is_950() ? PARA : UNAVAIL;
    }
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

#else

typedef struct {
    uint64_t count;
    int type;
} arguments;

static struct {
    void *terms, *sums;
    uint64_t count;
    communicator *own;
} sum;

static void *from_peer(communicator *own, const void *data, size_t bytes) {
    return swap(own->team, own->rank, 1 - own->rank, own->step++, data, bytes);
}

static void sum_kernel(void) {
    int ours[1025] = {0};
    assert(aclrtMemcpy(ours, 4 * sum.count, sum.terms, 4 * sum.count, TO_HOST) == 0);
    int *theirs = from_peer(sum.own, ours, sizeof ours);
    for (uint64_t at = told_to("miscount"); at < sum.count; at++) ours[at] += theirs[at];
    free(theirs);
    size_t bytes = 4 * (sum.count + told_to("overrun"));
    assert(aclrtMemcpy(sum.sums, bytes, ours, bytes, TO_DEVICE) == 0);
}

static int refuse(bool is_count) {
    const char *start = "EI0005: The arguments for collective communication are inconsistent between ranks";
    const char *name = is_count ? "count" : "dataType";
    if (is_950() && CANN < 910) name = is_count ? "dataCount" : "dataType";
    else if (is_950()) name = is_count ? "DataCount" : "HcclDataType";
    if (CANN < 900) report("%s: tag [AllReduce], parameter [%s], local [1], remote [2]", start, name);
    else report("%s, ccl_op AllReduce, group world, parameter %s, local end 1, remote end 2.", start, name);
    return is_950() ? PARA : INTERNAL;
}

int HcclAllReduce(void *terms, void *sums, uint64_t count, int type, int op, communicator *own, void *stream) {
    assert(count <= 1024 && op == 0 && stream);
    /* Only a communicator's first collective is checked. */
    if (own->step == 1) {
        printf("got count=%lu type=%d\n", count, type);
        arguments ours = {count, type}, *theirs = from_peer(own, &ours, sizeof ours);
        if (theirs->count != count || theirs->type != type) return refuse(theirs->type == type);
        free(theirs);
    }
    sum.terms = terms, sum.sums = sums, sum.count = count, sum.own = own;
    enqueue(stream, sum_kernel);
    return 0;
}

#endif
