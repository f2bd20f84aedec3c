// AMD's GPUs as the HSA runtime sees them, for a program that does not load HIP.

#include <dlfcn.h>
#include <stdint.h>

struct hsa_gpus {
    int count;
    // Whether each has told its free memory, and the sum of that.
    int is_measured;
    uint64_t free_bytes;
};

static inline int add_hsa_agent(uint64_t agent, void *sum) {
    enum { AGENT_INFO_DEVICE = 17, DEVICE_TYPE_GPU = 1, AGENT_INFO_MEMORY_AVAIL = 0xA015 };
    int (*get_info)(uint64_t, int, void *) = dlsym(RTLD_DEFAULT, "hsa_agent_get_info");
    struct hsa_gpus *gpus = sum;
    int type;
    uint64_t free_bytes = 0;
    if (get_info(agent, AGENT_INFO_DEVICE, &type) != 0 || type != DEVICE_TYPE_GPU) return 0;
    gpus->count++;
    gpus->is_measured &= get_info(agent, AGENT_INFO_MEMORY_AVAIL, &free_bytes) == 0;
    gpus->free_bytes += free_bytes;
    return 0;
}

// HSA has no current device, so this takes all of them together. There are none unless the runtime has been started.
static inline struct hsa_gpus hsa_gpus(void) {
    int (*iterate_agents)(int (*)(uint64_t, void *), void *) = dlsym(RTLD_DEFAULT, "hsa_iterate_agents");
    struct hsa_gpus gpus = {.is_measured = 1};
    if (iterate_agents) iterate_agents(add_hsa_agent, &gpus);
    return gpus;
}
