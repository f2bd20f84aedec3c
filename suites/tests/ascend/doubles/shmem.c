/* The C interface of Ascend SHMEM for two PEs, with a heap that never compares sizes. */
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
    uint64_t instance;
} attributes;

_Static_assert(sizeof(unique_id) == 136 && offsetof(unique_id, opaque) == 12, "as measured");
_Static_assert(sizeof(attributes) == 120 && offsetof(attributes, url) == 8, "as measured");
_Static_assert(offsetof(attributes, local_mem_size) == 72 && offsetof(attributes, optional) == 80, "as measured");
_Static_assert(offsetof(attributes, optional.socket) == 100 && offsetof(attributes, bootstrap) == 104, "as measured");

static attributes *kept;
static char *heap;
static size_t used;
static int step;
static struct {
    size_t offset, bytes;
    char data[1 << 20];
} put;

static void *from_peer(const void *data, size_t bytes) {
    return swap(0, kept->pe, 1 - kept->pe, step++, data, bytes);
}

int aclshmemx_set_conf_store_tls(bool on, const char *certificates, uint32_t length) {
    assert(!certificates && length == 0);
    printf("tls=%d\n", on);
    return 0;
}

int aclshmemx_get_uniqueid(unique_id *id) {
    assert(id->version == 0x10088);
    printf("session=%s\n", getenv("SHMEM_UID_SESSION_ID") ?: "unset");
    printf("interface=%s\n", getenv("SHMEM_UID_SOCK_IFNAME") ?: "unset");
    memset(id->opaque, 'u', sizeof id->opaque);
    return 0;
}

int aclshmemx_set_attr_uniqueid_args(int pe, int pes, int64_t size, unique_id *id, attributes *given) {
    given->pe = pe, given->pes = pes, given->local_mem_size = size, given->bootstrap = id;
    return 0;
}

int aclshmemx_init_attr(uint32_t flags, attributes *given) {
    assert(given->pes == 2 && given->optional.version == 0x10018 && given->optional.engine == 1);
    assert(given->optional.socket == -1 && given->instance == 0);
    assert(flags == 8 ? ((unique_id *)given->bootstrap)->opaque[123] == 'u' : !given->bootstrap);
    printf("flags=%u url=%s size=%lu timeouts=%u,%u,%u\n", flags, given->url, given->local_mem_size,
           given->optional.init_timeout, given->optional.create_timeout, given->optional.control_timeout);
    kept = given, used = 0;
    uint64_t size = given->local_mem_size;
    if (*(uint64_t *)from_peer(&size, sizeof size) != size || size > 40ul << 30) return -1;
    return aclrtMalloc((void **)&heap, size, 0);
}

int aclshmem_finalize(uint64_t instance) {
    assert(instance == 0 && kept->optional.version == 0x10018);
    return told_to("leak") ? 0 : aclrtFree(heap);
}

void *aclshmem_malloc(size_t bytes) {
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

void aclshmem_putmem(char *to, void *from, size_t bytes, int32_t pe) {
    assert(pe == 1 - kept->pe && bytes <= sizeof put.data);
    put.offset = to - heap, put.bytes = bytes;
    assert(aclrtMemcpy(put.data, bytes, from, bytes, TO_HOST) == 0);
}

void aclshmem_barrier_all(void) {
    __typeof__(put) *arrived = from_peer(&put, sizeof put);
    size_t bytes = arrived->bytes;
    assert(bytes == 0 || aclrtMemcpy(heap + arrived->offset, bytes, arrived->data, bytes, TO_DEVICE) == 0);
    put.bytes = 0;
}

int aclshmemx_set_rdma_config(uint64_t offset, uint32_t size, uint32_t event) {
    printf("rdma offset=%lu size=%u event=%u\n", offset, size, event);
    return 0;
}

int aclshmemx_set_sdma_config(uint64_t offset, uint32_t size, uint32_t event) {
    printf("sdma offset=%lu size=%u event=%u\n", offset, size, event);
    return 0;
}
