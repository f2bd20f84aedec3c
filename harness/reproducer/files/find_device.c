// Fails unless the rank can use a device of the job's kind. Without one, the program's own failure would pass for a defect.

#include <dlfcn.h>
#include <stdint.h>
#include <unistd.h>

//#if cuda
#define LIBRARY "libcuda.so.1"
#define DEVICE_FILE "/dev/nvidiactl"

static int has_device(void *library) {
    int (*start)(unsigned) = dlsym(library, "cuInit"), (*get_count)(int *) = dlsym(library, "cuDeviceGetCount");
    int count = 0;
    return start(0) == 0 && get_count(&count) == 0 && count > 0;
}
//#end
//#if rocm
#define LIBRARY "libhsa-runtime64.so.1"
#define DEVICE_FILE "/dev/kfd"

#include "hsa_memory.h"

static int has_device(void *library) {
    int (*start)(void) = dlsym(library, "hsa_init");
    return start() == 0 && hsa_gpus().count > 0;
}
//#end
//#if ascend
#define LIBRARY "libascendcl.so"
#define DEVICE_FILE "/dev/davinci_manager"

static int has_device(void *library) {
    int (*start)(const char *) = dlsym(library, "aclInit"), (*get_count)(uint32_t *) = dlsym(library, "aclrtGetDeviceCount");
    uint32_t count = 0;
    return start(NULL) == 0 && get_count(&count) == 0 && count > 0;
}
//#end

int main(void) {
    // A program may bring its own copy of the library, and then only the driver's file can tell.
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_GLOBAL);
    int is_found = library ? has_device(library) : access(DEVICE_FILE, R_OK | W_OK) == 0;
    // The library's tear-down is not the matter here.
    _exit(!is_found);
}
