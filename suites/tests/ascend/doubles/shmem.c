/* The C interface of a release build of Ascend SHMEM for two PEs. RELEASE is 134 for 1.3.4, and 152 for the
 * development branch. It has that release's exports, layouts and texts. */
#include "ranks.h"

typedef struct {
    int32_t version, pe, pes;
    char opaque[124];
} unique_id;

typedef struct {
    int pe, pes;
    char url[64];
    uint64_t local_mem_size;
    struct {
        int version;
        uint32_t engine, init_timeout, create_timeout, control_timeout;
        int32_t socket;
    } optional;
    void *bootstrap;
#if RELEASE >= 150
    uint64_t instance;
#endif
} attributes;

_Static_assert(sizeof(unique_id) == 136 && offsetof(unique_id, opaque) == 12, "as measured");
_Static_assert(sizeof(attributes) == (RELEASE >= 150 ? 120 : 112) && offsetof(attributes, url) == 8, "as measured");
_Static_assert(offsetof(attributes, local_mem_size) == 72 && offsetof(attributes, optional) == 80, "as measured");
_Static_assert(offsetof(attributes, optional.socket) == 100 && offsetof(attributes, bootstrap) == 104, "as measured");

static attributes *kept;
static char *heap;
static size_t used;
static int step, stream;
static bool wants_tls, holds_port;
static struct {
    void *source;
    size_t offset, bytes;
    char data[1 << 20];
} put;

static void say(const char *level, const char *text) {
    const char *least = getenv("SHMEM_LOG_LEVEL") ?: "ERROR";
    if (strcmp(least, "FATAL") == 0 || (strcmp(level, "info") == 0 && strcmp(least, "INFO") != 0)) return;
    printf("2026-01-01 00:00:00.000000 %s 1 pid[1] [SHM_SHMEM double.cpp:1] %s\n", level, text);
}

static int fail(int status, const char *text) {
    say("error", text);
    return status;
}

static void *from_peer(const void *data, size_t bytes) {
    return swap(0, kept->pe, 1 - kept->pe, step++, data, bytes);
}

int aclshmemx_set_conf_store_tls(bool on, const char *certificates, uint32_t length) {
    assert(!certificates && length == 0);
    printf("tls=%d\n", on);
    wants_tls = on;
    return 0;
}

int aclshmemx_get_uniqueid(unique_id *id) {
    assert(id->version == 0x10088);
    printf("session=%s\n", getenv("SHMEM_UID_SESSION_ID") ?: "unset");
    printf("interface=%s\n", getenv("SHMEM_UID_SOCK_IFNAME") ?: "unset");
    if (holds_port) return fail(-1, "bind socket fail:98,127.0.0.1:8899");
    holds_port = !told_to("release the port");
    memset(id->opaque, 'u', sizeof id->opaque);
    return 0;
}

int aclshmemx_set_attr_uniqueid_args(int pe, int pes, int64_t size, unique_id *id, attributes *given) {
    if (size > 40l << 30) return fail(-2, "Assert local_mem_size <= ACLSHMEM_MAX_LOCAL_SIZE");
    given->pe = pe, given->pes = pes, given->local_mem_size = size, given->bootstrap = id;
    return 0;
}

int aclshmemx_init_attr(uint32_t flags, attributes *given) {
    assert(given->pes == 2 && given->optional.version == 0x10018 && given->optional.engine == 1);
    assert(given->optional.socket == -1 && given->optional.init_timeout && given->optional.control_timeout);
#if RELEASE >= 150
    assert(given->instance == 0);
#endif
    assert(flags == 8 ? ((unique_id *)given->bootstrap)->opaque[123] == 'u' : !given->bootstrap);
    printf("flags=%u url=%s size=%lu timeouts=%u,%u,%u\n", flags, given->url, given->local_mem_size,
           given->optional.init_timeout, given->optional.create_timeout, given->optional.control_timeout);
    if (wants_tls) say("error", "tls info null or len invalid.");
    if (RELEASE <= 134 && flags == 8 && strstr(getenv("SHMEM_UID_SESSION_ID") ?: "", "[::"))
        return fail(-4, "connect to server failed, result: -1");
    say("info", RELEASE >= 152 ? "Connect successfully, ssl=disable" : "Connect successfully, with ssl disable");

    kept = given, used = 0;
    uint64_t sizes[2], own = given->local_mem_size + (6 << 20);
    sizes[given->pe] = own, sizes[1 - given->pe] = *(uint64_t *)from_peer(&own, sizeof own);
    if (sizes[0] == sizes[1]) return aclrtMalloc((void **)&heap, given->local_mem_size, 0);
    char text[128];
    if (RELEASE < 130) sprintf(text, "local size diffs, pe0=%lu, pe1=%lu", sizes[0], sizes[1]);
    else sprintf(text, "import info(1) size(%lu) invalid.", sizes[1]);
    return fail(RELEASE < 130 ? -4 : -1, text);
}

int aclshmem_finalize(void) {
    assert(kept->optional.version == 0x10018);
    run_queued(&stream);
    holds_port = false;
    return told_to("leak") ? 0 : aclrtFree(heap);
}

#if RELEASE >= 150
int aclshmemx_finalize(uint64_t instance) {
    return aclshmem_finalize();
}
#endif

void *aclshmem_malloc(size_t bytes) {
    if (!bytes) say("error", "cannot allocate with size 0");
    used += bytes;
    return bytes ? heap + used - bytes : NULL;
}

void *aclshmem_calloc(size_t count, size_t bytes) {
    return aclshmem_malloc(count * bytes);
}

void *aclshmem_align(size_t alignment, size_t bytes) {
    assert(alignment == 4096);
    return aclshmem_malloc(bytes);
}

void *aclshmemx_malloc(size_t bytes, int side) {
    assert(side == 1);
    return aclshmem_malloc(bytes);
}

void aclshmem_free(char *block) {
    assert(!block || (block >= heap && block < heap + used));
    if (!block) printf("freed NULL\n");
}

/* The source is read only now, so it must still be there. */
static void put_kernel(void) {
    assert(aclrtMemcpy(put.data, put.bytes, put.source, put.bytes, TO_HOST) == 0);
    put.source = NULL;
}

void aclshmem_putmem(char *to, void *from, size_t bytes, int32_t pe) {
    assert(pe == 1 - kept->pe && bytes <= sizeof put.data);
    put.source = from, put.offset = to - heap, put.bytes = bytes;
    enqueue(&stream, put_kernel);
}

static void barrier_kernel(void) {
    __typeof__(put) *arrived = from_peer(&put, sizeof put);
    size_t bytes = arrived->source ? 0 : arrived->bytes;
    assert(bytes == 0 || aclrtMemcpy(heap + arrived->offset, bytes, arrived->data, bytes, TO_DEVICE) == 0);
    if (!put.source) put.bytes = 0;
    free(arrived);
}

void aclshmem_barrier_all(void) {
    enqueue(&stream, barrier_kernel);
    if (RELEASE >= 131) run_queued(&stream);
}

#if RELEASE >= 130
int aclshmemx_set_rdma_config(uint64_t offset, uint32_t size, uint32_t event) {
    printf("rdma offset=%lu size=%u event=%u\n", offset, size, event);
#if RELEASE >= 152
    if (size < 128) return fail(-2, "RDMA MTE staging UB size must be at least 128 bytes");
#endif
    return 0;
}
#endif

int aclshmemx_set_sdma_config(uint64_t offset, uint32_t size, uint32_t event) {
    printf("sdma offset=%lu size=%u event=%u\n", offset, size, event);
    fflush(stdout);
    /* It writes through a pointer that only a start sets. */
    *(volatile int *)&kept->pes = 2;
    return 0;
}
