// Each PE of Ascend SHMEM allocates two symmetric blocks, and puts data into the second block of the next PE.
//
// Limit: The program declares Ascend SHMEM's functions and structs itself. It has not been compiled against the vendor's headers, nor run on the vendor's library.

#include <stdbool.h>

#include "exchange.h"
#include "npu.h"

#define BOOTSTRAP "unique_id"
#define LOCAL_MEM_SIZE 1073741824
#define ALLOCATOR "aclshmem_malloc"
#define FIRST_BLOCK 2097152
#define BLOCK 1048576
#define TIMEOUT 120
#define RESTARTS 0
#define TLS 0
#define UNIFIED_BUFFER ""
#define AFTER_FAILURE "stop"

#ifndef OVER_MPI
#define OVER_MPI 0
#endif

typedef struct { _Alignas(8) int32_t version; char rest[132]; } unique_id;

// The layout of 1.5. Earlier releases do not look at the last field, and later ones tell it by its version.
typedef struct {
    int32_t pe, pes;
    char url[64];
    uint64_t local_mem_size;
    int32_t version;
    uint32_t engine, timeouts[3];
    int32_t socket;
    unique_id *bootstrap_argument;
    uint64_t instance;
} init_attributes;
_Static_assert(sizeof(unique_id) == 136 && sizeof(init_attributes) == 120, "the library's layouts");

int aclshmemx_set_conf_store_tls(bool enable, const char *certificates, uint32_t length);
int aclshmemx_get_uniqueid(unique_id *id);
int aclshmemx_set_attr_uniqueid_args(int pe, int pes, int64_t size, unique_id *id, init_attributes *attributes);
int aclshmemx_init_attr(uint32_t flags, init_attributes *attributes);
int aclshmem_finalize(uint64_t instance);  // One release candidate takes an instance, and the others ignore it.
void *aclshmem_malloc(size_t bytes);
void *aclshmem_calloc(size_t count, size_t bytes);
void *aclshmem_align(size_t alignment, size_t bytes);
void aclshmem_free(void *block);
void aclshmem_putmem(void *to, void *from, size_t bytes, int32_t pe);
void aclshmem_barrier_all(void);
// Not every release has these.
__attribute__((weak)) void *aclshmemx_malloc(size_t bytes, int memory);
__attribute__((weak)) int aclshmemx_set_rdma_config(uint64_t offset, uint32_t size, uint32_t event);
__attribute__((weak)) int aclshmemx_set_sdma_config(uint64_t offset, uint32_t size, uint32_t event);
enum { WITH_ADDRESS = 1, WITH_MPI = 2, WITH_UNIQUE_ID = 8, MTE = 1, DEVICE_MEMORY = 1 };

static int is(const char *parameter, const char *value) { return strcmp(parameter, value) == 0; }

#define SUCCEEDS(call) succeeds(#call, (call))
static bool succeeds(const char *call, int status) {
    if (status != 0) report("error: %.*s returned %d", (int)strcspn(call, "("), call, status);
    return status == 0;
}

static bool start(int number) {
    int pe = own_rank(), pes = rank_count();
    // Neither is freed, because the library keeps the pointers, even from a start that failed.
    init_attributes *attributes = allocate(sizeof *attributes);
    unique_id *id = allocate(sizeof *id);
    *attributes = (init_attributes){pe, pes, "", LOCAL_MEM_SIZE, 0x10018, MTE, {TIMEOUT, TIMEOUT, TIMEOUT}, -1};
    if (!SUCCEEDS(aclshmemx_set_conf_store_tls(TLS, NULL, 0))) return false;
    if (OVER_MPI) return SUCCEEDS(aclshmemx_init_attr(WITH_MPI, attributes));
    if (is(BOOTSTRAP, "address")) {
        snprintf(attributes->url, sizeof attributes->url, "%s", store_url());
        return SUCCEEDS(aclshmemx_init_attr(WITH_ADDRESS, attributes));
    }
    id->version = 0x10088;
    if (pe == 0 && !SUCCEEDS(aclshmemx_get_uniqueid(id))) return false;
    share(0, "unique-id", number, id, sizeof *id);
    return SUCCEEDS(aclshmemx_set_attr_uniqueid_args(pe, pes, LOCAL_MEM_SIZE, id, attributes)) &&
           SUCCEEDS(aclshmemx_init_attr(WITH_UNIQUE_ID, attributes));
}

// Sets it to its default place and least size.
static void set_unified_buffer(void) {
    if (is(UNIFIED_BUFFER, "rdma")) CHECK(aclshmemx_set_rdma_config(190 << 10, 128, 0));
    if (is(UNIFIED_BUFFER, "sdma")) CHECK(aclshmemx_set_sdma_config(191 << 10, 64, 0));
}

static void *allocate_first_block(void) {
    if (is(ALLOCATOR, "aclshmem_calloc")) return aclshmem_calloc(1, FIRST_BLOCK);
    if (is(ALLOCATOR, "aclshmem_align")) return aclshmem_align(4096, FIRST_BLOCK);
    if (is(ALLOCATOR, "aclshmemx_malloc")) return aclshmemx_malloc(FIRST_BLOCK, DEVICE_MEMORY);
    return aclshmem_malloc(FIRST_BLOCK);
}

static void put_to_next(void) {
    int pe = own_rank(), pes = rank_count();
    unsigned char *host = allocate(BLOCK);
    void *block = CHECK_POINTER(aclshmem_malloc(BLOCK)), *source;
    npu_write(block, host, BLOCK);
    CHECK(aclrtMalloc(&source, BLOCK, HUGE_PAGES_FIRST));
    for (size_t index = 0; index < BLOCK; index++) host[index] = pattern(pe, index);
    npu_write(source, host, BLOCK);
    aclshmem_barrier_all();
    aclshmem_putmem(block, source, BLOCK, (pe + 1) % pes);
    aclshmem_barrier_all();
    CHECK(aclrtSynchronizeDevice());  // Up to 1.3.0 the barrier returns as soon as it is queued.
    CHECK(aclrtFree(source));
    npu_read(host, block, BLOCK);
    VERIFY("the put from the PE before", host, BLOCK, pattern((pe + pes - 1) % pes, index));
    aclshmem_free(block);
}

int main(void) {
    unset_if_empty("SHMEM_UID_SESSION_ID");
    unset_if_empty("SHMEM_UID_SOCK_IFNAME");
    npu_open(own_rank());
    for (int number = 0; number < RESTARTS; number++) {
        if (!start(number)) return 1;
        CHECK(aclshmem_finalize(0));
        end_round_together();
    }
    bool has_started = start(RESTARTS) || (is(AFTER_FAILURE, "retry") && start(RESTARTS + 1));
    if (has_started || is(AFTER_FAILURE, "carry_on")) set_unified_buffer();
    if (!has_started) return 1;

    void *first = allocate_first_block();  // It only takes up room.
    if (!first) report("error: %s returned NULL", ALLOCATOR);
    if (!first && !is(AFTER_FAILURE, "carry_on")) return 1;
    if (BLOCK > 0) put_to_next();
    aclshmem_free(first);
    CHECK(aclshmem_finalize(0));
    npu_close();
    return 0;
}
