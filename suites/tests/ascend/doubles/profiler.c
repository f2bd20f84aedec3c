/* The service profiler's collector, as far as the tests need it. It has the exports, the log lines and the timing of
   the release that -DCANN=81, 82, 85 or 90 names; the last is the collector 26.0.0. */
#include <dlfcn.h>
#include <libgen.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <time.h>
#include <unwind.h>

#include "ranks.h"

#define LOG(level, text, ...) \
    printf("[msservice_profiler] [PID:%d] [" level "] [%s:%d] " text "\n", getpid(), __func__, __LINE__, ##__VA_ARGS__)

static const char *path;
static char text[4096], folder[2048], domains[256];
static atomic_bool on, ending;
static bool times_operators;
static int limit;
static double started;
static pthread_t watcher;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void read_file(void) {
    FILE *file = fopen(path, "r");
    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = 0;
    if (file) fclose(file);
}

/* Where the value of `key` starts, or NULL. */
static const char *value_of(const char *key) {
    char quoted[64];
    int length = snprintf(quoted, sizeof quoted, "\"%s\":", key);
    const char *found = strstr(text, quoted);
    return found ? found + length + strspn(found + length, " ") : NULL;
}

static bool is_integer(const char *value) { return strspn(value, "-0123456789") > 0; }

static void copy_string(char *to, size_t room, const char *value) {
    snprintf(to, room, "%.*s", (int)strcspn(value + 1, "\""), value + 1);
}

/* What C++ does for `throw`: only if no caller has a handler does it print the exception and abort. */
static const char *string_or_throw(const char *value) {
    static struct _Unwind_Exception exception;
    if (*value == '"') return value;
    _Unwind_RaiseException(&exception);
    fputs("  what():  [json.exception.type_error.302] type must be string, but is number\n", stderr);
    abort();
}

static bool ParseEnable(void) {
    const char *value = value_of("enable");
    if (value && !is_integer(value)) LOG("WARNING", "enable value is not an integer, will set false.");
    return value && atoi(value) == 1;
}

#if CANN < 82
#define ParseFrequency ReadFrequency
#endif
static void ParseFrequency(const char *key) {
    const char *value = value_of(key);
    if (!value || (atoi(value) >= 1 && atoi(value) <= 50)) return;
    if (CANN < 82) LOG("ERROR", "%s must be between 1 and 50, will not collect usage.", key);
    else if (atoi(value) != -1) LOG("ERROR", "To enable usage collection, set %s between 1 and 50.", key);
}

static void ParseConfig(void) {
    const char *value;
    if ((value = value_of("prof_dir"))) copy_string(folder, sizeof folder, string_or_throw(value));
    times_operators = (value = value_of("acl_task_time")) && atoi(value) == 1;
    ParseFrequency("host_system_usage_freq");
    ParseFrequency("npu_memory_usage_freq");
    if (CANN < 82) return;
    if ((value = value_of("acl_prof_task_time_level"))) string_or_throw(value);
    if ((value = value_of("domain")) && *value == '"') copy_string(domains, sizeof domains, value);
    else if (value) LOG("WARNING", "Invalid 'domain' format, expected string. Domain filter will be disabled.");
    limit = (value = value_of("timelimit")) && !told_to("idle") ? atoi(value) : 0;
    if (value && !is_integer(value)) LOG("WARNING", "timelimit value is not an integer, the profiling time is not assigned.");
    if (limit > 7200) LOG("WARNING", "timelimit value is higher than 7200, will set 7200");
}

/* Makes the folder `name` in that of this run, and gives its path. */
static char *make_folder(const char *name) {
    static __thread char made[4096];
    mkdir(folder, 0750);
    snprintf(made, sizeof made, "%s/0101-0000", folder);
    mkdir(made, 0750);
    snprintf(made, sizeof made, "%s/0101-0000/%s", folder, name);
    mkdir(made, 0750);
    return made;
}

static void StartProfiler(void) {
    if (access(make_folder(""), F_OK) != 0) {
        if (CANN < 82) LOG("ERROR", "create path(%s) failed", folder);
        else LOG("ERROR", "Failed to create directory(%s), possibly due to lack of permission", folder);
        return;
    }
    const char *memory = value_of("npu_memory_usage_freq");
    printf("on=1 memory=%d limit=%d\n", memory ? atoi(memory) : 0, limit);
    started = now();
    on = true;
}

static void StopProfiler(void) {
    puts("on=0");
    on = false;
}

static void PrepareConfigAndPath(void) {
    char *parent = dirname(strdup(path));
    if (strcmp(strrchr(path, '.'), ".json") != 0) {
        LOG("WARNING", "Config path must end with .json: %s", path);
    } else if (access(parent, W_OK) != 0) {
        if (CANN > 82) LOG("WARNING", "Directory of Config path is invalid for writing: %s", parent);
    } else if (strpbrk(path, " +@=,")) {
        puts("[WARN]  File path contain invalid characters");
    } else if (CANN == 82 && strcmp(parent, getcwd(NULL, 0)) != 0) {
        LOG("WARNING", "Failed to canonicalize path: No such file or directory");
    } else if (!told_to("idle")) {
        FILE *created = fopen(path, "w");
        assert(fputs("{\"enable\": 0}", created) >= 0 && fclose(created) == 0);
    }
}

static void device_was_set(void) {
    if (on && times_operators) make_folder("PROF_000001");
}

static void subscribe_to_devices(void) {
    void *runtime = dlopen("libprofapi.so", RTLD_LAZY);
    if (!runtime) {
        LOG("WARNING", "Failed to dlopen libprofapi.so. Will be not able to get device profiling data.");
        return;
    }
    /* A thread may be this late on a busy machine. */
    usleep(300 * 1000);
    ((void (*)(void (*)(void)))dlsym(runtime, "profRegDeviceStateCallback"))(device_was_set);
}

static void *DynamicControl(void *unused) {
    subscribe_to_devices();
    for (time_t dated = 0; !ending; usleep(20 * 1000)) {
        struct stat file;
        if (stat(path, &file) == 0 && file.st_mtime != dated) {
            dated = file.st_mtime;
            read_file();
            bool wanted = ParseEnable();
            if (wanted && !on) {
                ParseConfig();
                StartProfiler();
                LOG("INFO", "Profiler Enabled Successfully!");
            } else if (!wanted && on) {
                StopProfiler();
                LOG("INFO", "Profiler Disabled Successfully!");
            }
        }
        if (on && limit > 0 && now() > started + limit) {
            StopProfiler();
            LOG("INFO", "Profiler Timelimit %d Seconds Is Reached, Profiler Disabled Successfully!", limit);
        }
    }
    return unused;
}

static void finish(void) {
    ending = true;
    pthread_join(watcher, NULL);
}

/* The first call starts the library, on the caller's thread. */
bool IsEnable(uint32_t level) {
    if (!path) {
        path = getenv("SERVICE_PROF_CONFIG_PATH");
        /* A library may call ACL as it starts. */
        void *buffer;
        if (getenv("RANKLE_VIRTUAL_DEVICE") && aclrtMalloc(&buffer, 1, 0) == 0) aclrtFree(buffer);
        read_file();
        ParseConfig();
        if (ParseEnable()) StartProfiler();
        if (access(path, F_OK) != 0) {
            /* It never watches a file that it has neither found nor created. */
            if (CANN >= 82) PrepareConfigAndPath();
            if (access(path, F_OK) != 0) return false;
        }
        assert(pthread_create(&watcher, NULL, DynamicControl, NULL) == 0 && atexit(finish) == 0);
    }
    return on && level <= 20;
}

#if CANN == 82
__attribute__((constructor)) static void start_as_it_is_loaded(void) { IsEnable(0); }
#endif

static void leave_database(void) {
    if (CANN < 82 || told_to("idle")) return;
    char name[4200];
    const char *format = CANN == 82 ? "%s/ms_service_my-host-%d-99999999.db" : "%s/ms_service_my-host-%d.db";
    snprintf(name, sizeof name, format, make_folder(CANN < 90 ? "" : "Trace_Service"), getpid());
    fclose(fopen(name, "a"));
}

void MarkEvent(const char *message) {
    printf("event: %s\n", message);
    leave_database();
}

#if CANN >= 82
bool IsValidDomain(const char *domain) { return told_to("idle") || strstr(domains, domain); }
#endif

#if CANN >= 90
void MarkEventEx(const char *name, const char *domain, const char *message) {
    printf("event %s in %s: %s\n", name, domain, message);
    leave_database();
}
#endif
