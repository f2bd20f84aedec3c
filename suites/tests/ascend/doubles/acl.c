/* What CANN has and the virtual NPU lacks: streams whose work waits for a synchronisation, error texts, and a log
 * with a level. It is preloaded, and takes the place of libascendcl.so, from which its other functions come. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>

#include "ranks.h"

void *dlopen(const char *name, int flags) {
    void *(*real)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    Dl_info own;
    assert(dladdr(enqueue, &own));
    return real(name && strcmp(name, "libascendcl.so") == 0 ? own.dli_fname : name, flags);
}

static struct {
    void *stream, (*work)(void);
} queue[8];
static int queued;

void enqueue(void *stream, void (*work)(void)) {
    assert(queued < 8);
    queue[queued].stream = stream, queue[queued++].work = work;
}

void run_queued(void *stream) {
    int kept = 0;
    for (int at = 0; at < queued; at++) {
        if (!stream || queue[at].stream == stream) queue[at].work();
        else queue[kept++] = queue[at];
    }
    queued = kept;
}

int aclrtSynchronizeStream(void *stream) {
    assert(stream);
    run_queued(stream);
    return 0;
}

int aclrtSynchronizeDevice(void) {
    run_queued(NULL);
    return 0;
}

const char *aclrtGetSocName(void) {
    return chip_name();
}

static char recent[512];

void report(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(recent, sizeof recent, format, arguments);
    va_end(arguments);
}

const char *aclGetRecentErrMsg(void) {
    return recent[0] ? recent : NULL;
}

void plog_error(const char *message) {
    bool is_off = strcmp(getenv("ASCEND_GLOBAL_LOG_LEVEL") ?: "3", "4") == 0;
    if (is_off || strstr(getenv("ASCEND_MODULE_LOG_LEVEL") ?: "", "HCCL=4")) return;
    char path[4096];
    snprintf(path, sizeof path, "%s/plog-double.log", getenv("ASCEND_PROCESS_LOG_PATH"));
    FILE *file = fopen(path, "a");
    fprintf(file, "[ERROR] HCCL(%d,double):2026-01-01-00:00:00.000.000 %s\n", getpid(), message);
    fclose(file);
}
