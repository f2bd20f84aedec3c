// In each round the ranks create a MemFabric heap, put to and get from the next rank, and destroy it.

#include <stdbool.h>

#include "exchange.h"
#include "npu.h"

#define SIZE 67108864
#define ROUNDS 1
#define SAME_ID 0
#define RESTART 0
#define BARRIER_TIMEOUT 20

// MemFabric's own headers are for C++.
typedef struct {
    uint32_t init_timeout, create_timeout, control_timeout;
    bool starts_store;
    uint32_t flags;
} smem_shm_config_t;
int smem_init(uint32_t flags);
void smem_uninit(void);
int smem_set_log_level(int level);
int smem_set_conf_store_tls(bool enable, const char *certificates, uint32_t length);
int smem_shm_config_init(smem_shm_config_t *config);
int smem_shm_init(const char *url, uint32_t ranks, uint32_t rank, uint16_t device, smem_shm_config_t *config);
void smem_shm_uninit(uint32_t flags);
void *smem_shm_create(uint32_t id, uint32_t ranks, uint32_t rank, uint64_t size, uint32_t engine, uint32_t flags, void **base);
uint64_t smem_shm_get_symmetric_size(void *heap);
int smem_shm_control_barrier(void *heap);
int smem_shm_destroy(void *heap, uint32_t flags);
enum { ERRORS_ONLY = 3, MTE = 1, MESSAGE = 4096 };

static int is_started;

// The library is shut down after a failure too, since its exit handlers crash otherwise.
static void stop(void) {
    if (!is_started) return;
    is_started = 0;
    smem_shm_uninit(0);
    smem_uninit();
}
#define CHECK_OR_STOP(call) ({ int status = (call); if (status != 0) stop(); check(#call, status); })

static void start(void) {
    smem_shm_config_t config;
    CHECK(smem_set_log_level(ERRORS_ONLY));
    CHECK(smem_init(0));
    CHECK(smem_set_conf_store_tls(false, NULL, 0));
    CHECK(smem_shm_config_init(&config));
    config.control_timeout = BARRIER_TIMEOUT;
    CHECK(smem_shm_init(store_url(), rank_count(), own_rank(), npu, &config));
    is_started = 1;
}

static void use_heap(int round) {
    int rank = own_rank(), ranks = rank_count(), next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    void *base, *heap = smem_shm_create(SAME_ID ? 0 : round, ranks, rank, SIZE, MTE, 0, &base);
    if (!heap) stop();
    check_pointer("smem_shm_create", heap);
    meet(NULL);  // Rank 0 returns first, and must not take the store from a peer that is still creating.

    size_t stride = smem_shm_get_symmetric_size(heap);
    unsigned char data[MESSAGE];
    for (size_t index = 0; index < MESSAGE; index++) data[index] = pattern(round * ranks + rank, index);
    npu_write((char *)base + stride * next, data, MESSAGE);
    CHECK_OR_STOP(smem_shm_control_barrier(heap));
    npu_read(data, (char *)base + stride * rank, MESSAGE);
    VERIFY("the put from the rank before", data, MESSAGE, pattern(round * ranks + previous, index));
    npu_read(data, (char *)base + stride * next, MESSAGE);
    VERIFY("the get from the next rank", data, MESSAGE, pattern(round * ranks + rank, index));
    CHECK_OR_STOP(smem_shm_control_barrier(heap));
    CHECK_OR_STOP(smem_shm_destroy(heap, 0));
}

int main(void) {
    npu_open(own_rank());
    for (int round = 0; round < ROUNDS; round++) {
        if (!is_started) start();
        use_heap(round);
        if (RESTART) meet(NULL), stop();
        end_round_together();
    }
    stop();
    npu_close();
    return 0;
}
