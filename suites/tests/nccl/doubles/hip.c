/* As much of HIP as the RCCL workloads call: two devices, whose memory is the host's. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* RCCL's double has it, which is loaded first. */
extern bool stream_is_stuck;
static int current = -1;

int hipGetDeviceCount(int *count) { return *count = 2, 0; }
int hipSetDevice(int device) { return current = device, 0; }
int hipGetDevice(int *device) { return *device = current, 0; }
int hipMalloc(void **buffer, size_t bytes) { return (*buffer = malloc(bytes)) ? 0 : 2; }
int hipFree(void *buffer) { return free(buffer), 0; }
int hipMemcpyHtoD(void *to, const void *from, size_t bytes) { return memcpy(to, from, bytes), 0; }
int hipMemcpyDtoH(void *to, const void *from, size_t bytes) { return memcpy(to, from, bytes), 0; }
int hipStreamQuery(void *stream) { return stream_is_stuck ? 600 : 0; }

/* These are looked up, and never called. */
int hipDeviceGetAttribute(void) { abort(); }
int hipMallocManaged(void) { abort(); }
int hipIpcGetMemHandle(void) { abort(); }
int hipDeviceSynchronize(void) { abort(); }
