// The rank's NPU.
//
// Limit: The program declares CANN's functions itself, and has not been compiled against the vendor's headers.

#include <stdint.h>

#include "workload.h"

int aclInit(const char *configuration);
int aclFinalize(void);
int aclrtSetDevice(int32_t device);
int aclrtResetDevice(int32_t device);
int aclrtMalloc(void **buffer, size_t bytes, int policy);
int aclrtFree(void *buffer);
int aclrtMemcpy(void *to, size_t room, const void *from, size_t bytes, int direction);
int aclrtCreateStream(void **stream);
int aclrtDestroyStream(void *stream);
int aclrtSynchronizeStream(void *stream);
int aclrtSynchronizeDevice(void);

enum { HUGE_PAGES_FIRST = 0, HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2 };

static int npu;

// Opens the NPU with this number, or the one at this place of the list in WORKLOAD_NPUS, such as "0,8".
static inline void npu_open(int place) {
    char *list = getenv("WORKLOAD_NPUS");
    npu = place;
    for (int passed = 0; list && passed <= place; passed++) npu = strtol(list + (passed > 0 && *list), &list, 10);
    REQUIRE(aclInit(NULL) == 0);
    REQUIRE(aclrtSetDevice(npu) == 0);
}

static inline void npu_close(void) {
    CHECK(aclrtResetDevice(npu));
    CHECK(aclFinalize());
}

static inline void npu_write(void *to, const void *from, size_t bytes) {
    CHECK(aclrtMemcpy(to, bytes, from, bytes, HOST_TO_DEVICE));
}

static inline void npu_read(void *to, const void *from, size_t bytes) {
    CHECK(aclrtMemcpy(to, bytes, from, bytes, DEVICE_TO_HOST));
}

// The vendor's libraries take an empty variable for a wrong value.
static inline void unset_if_empty(const char *variable) {
    if (getenv(variable) && !*getenv(variable)) unsetenv(variable);
}

// The address of the store through which the ranks find each other.
static inline const char *store_url(void) {
    return getenv("WORKLOAD_STORE_URL") ? getenv("WORKLOAD_STORE_URL") : "tcp://127.0.0.1:8899";
}
