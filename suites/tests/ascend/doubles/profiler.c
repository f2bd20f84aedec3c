/* The C interface of the service profiler. It reads its file at each call, and only as far as the tests need. */
#include <sys/stat.h>
#include <time.h>

#include "ranks.h"

static char text[4096];
static bool on;
static time_t dated;
static double deadline;

static const char *value_of(const char *key) {
    const char *found = strstr(text, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "\": ") : "";
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void leave_data(void) {
    const char *folder = value_of("prof_dir");
    char path[4096];
    int length = snprintf(path, sizeof path, "%.*s", (int)strcspn(folder, "\""), folder);
    mkdir(path, 0750);
    snprintf(path + length, sizeof path - length, "/ms_service_host-%d.db", getpid());
    fclose(fopen(path, "a"));
}

bool IsEnable(uint32_t level) {
    const char *path = getenv("SERVICE_PROF_CONFIG_PATH");
    struct stat file;
    assert(level == 10);
    /* A library may call ACL as it starts. */
    void *buffer;
    if (getenv("RANKLE_VIRTUAL_DEVICE") && !dated && aclrtMalloc(&buffer, 1, 0) == 0) aclrtFree(buffer);
    if (stat(path, &file) != 0) {
        FILE *created = told_to("idle") ? NULL : fopen(path, "w");
        if (created) fputs("{\"enable\": 0}", created), fclose(created);
    } else if (file.st_mtime != dated) {
        dated = file.st_mtime;
        FILE *opened = fopen(path, "r");
        text[fread(text, 1, sizeof text - 1, opened)] = 0;
        fclose(opened);
        on = *value_of("\"enable") == '1';
        int limit = told_to("idle") ? 0 : atoi(value_of("\"timelimit"));
        deadline = limit > 0 ? now() + limit : 0;
        printf("on=%d memory=%d limit=%d\n", on, atoi(value_of("npu_memory_usage_freq")), limit);
        if (on && !told_to("idle")) leave_data();
    }
    return on && !(deadline && now() > deadline);
}

bool IsValidDomain(const char *domain) {
    return told_to("idle") || strstr(value_of("\"domain"), domain);
}

void MarkEventEx(const char *name, const char *domain, const char *message) {
    printf("event %s in %s: %s\n", name, domain, message);
}
