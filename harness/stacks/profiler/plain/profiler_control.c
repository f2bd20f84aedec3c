// Drives CANN's service profiler through its file, and compares its answers with what the file says.
//
// Limit: The program declares the profiler's functions itself, and has not been compiled against the vendor's headers.

#include <fcntl.h>
#include <ftw.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <time.h>

#include "exchange.h"

#define SCENARIO "toggle"

enum { LOWEST_LEVEL = 10, PATIENCE_MS = 5000 };

static char path[PATH_MAX];
// One JSON member, such as "timelimit":-5, that goes into each file that is on.
static const char *setting;
static void *library;
static bool (*is_enabled)(uint32_t level);

static bool is(const char *scenario) { return strcmp(SCENARIO, scenario) == 0; }

// Rank 0 replaces the file, once all ranks have seen the one before. The library compares whole seconds of its date.
static void edit(bool is_on, const char *members, int seconds_later) {
    meet(NULL);
    if (own_rank() == 0) {
        FILE *file = fopen("partial.json", "w");
        REQUIRE(file != NULL);
        fprintf(file, "{\"enable\":%d,\"prof_dir\":\"%s/data\"%s", is_on, get_current_dir_name(), members);
        if (is_on && setting) fprintf(file, ",%s", setting);
        REQUIRE(fputs("}", file) >= 0 && fclose(file) == 0);
        struct stat old;
        if (stat(path, &old) == 0) {
            old.st_mtim.tv_sec += seconds_later;
            REQUIRE(utimensat(AT_FDCWD, "partial.json", (struct timespec[]){old.st_mtim, old.st_mtim}, 0) == 0);
        }
        REQUIRE(rename("partial.json", path) == 0);
    }
    meet(NULL);
}

static bool expect(bool is_on) {
    for (int waited = 0; waited < PATIENCE_MS; waited += 10, usleep(10000)) {
        if (is_enabled(LOWEST_LEVEL) == is_on) return true;
    }
    // With a bad setting, the file does not say what is right.
    if (!setting) report("wrong data: profiling is %s, against its file", is_on ? "off" : "on");
    return false;
}

// The file is written first, because loading the library may start a thread that reads it.
static void load(bool is_on) {
    REQUIRE((library = dlopen("libms_service_profiler.so", RTLD_NOW)) != NULL);
    REQUIRE((is_enabled = dlsym(library, "IsEnable")) != NULL);
    expect(is_on);
}

static void mark_event(void) {
    void (*in_domain)(const char *, const char *, const char *) = dlsym(library, "MarkEventEx");
    void (*plain)(const char *) = dlsym(library, "MarkEvent");
    if (in_domain) in_domain("event", "Request", "{}");
    else plain("{^name^:^event^,^domain^:^Request^}");
}

static int is_own_database(const char *file, const struct stat *status, int kind) {
    char process[32];
    snprintf(process, sizeof process, "-%d", getpid());
    return strstr(file, process) && strstr(file, ".db");
}

static void toggle(int edits, int last_edit_later) {
    edit(false, "", 1);
    load(false);
    bool has_recorded = false;
    for (int number = 1; number <= edits; number++) {
        bool is_on = number % 2;
        edit(is_on, "", number == edits ? last_edit_later : 1);
        if (expect(is_on) && is_on) mark_event(), has_recorded = true;
    }
    // The library writes from a thread of its own. Before CANN 8.2 it has no domains and no database.
    if (!has_recorded || !dlsym(library, "IsValidDomain")) return;
    for (int waited = 0; waited < PATIENCE_MS; waited += 20, usleep(20000)) {
        if (ftw("data", is_own_database, 8) == 1) return;
    }
    report("wrong data: profiling was on, and left no database");
}

int main(void) {
    const char *name = getenv("WORKLOAD_PROFILER_FILE");
    setting = getenv("WORKLOAD_PROFILER_SETTING");
    snprintf(path, sizeof path, "%s/%s", get_current_dir_name(), name ? name : "config.json");
    setenv("SERVICE_PROF_CONFIG_PATH", path, 1);

    if (is("create")) {
        load(false);
        if (!name && access(path, F_OK) != 0) report("wrong data: no file was created");
    } else if (is("start")) {
        edit(true, "", 1);
        load(true);
    } else if (is("toggle")) {
        toggle(4, 1);
    } else if (is("quick_toggle")) {
        toggle(2, 0);
    } else if (is("time_limit")) {
        time_t start = time(NULL);
        edit(true, ",\"timelimit\":2", 1);
        load(true);
        if (expect(false) && time(NULL) == start) report("wrong data: profiling stopped before its time limit");
    } else {
        REQUIRE(is("domains"));
        edit(true, ",\"domain\":\"Request; KVCache\"", 1);
        load(true);
        bool (*is_valid)(const char *) = dlsym(library, "IsValidDomain");
        REQUIRE(is_valid != NULL);
        if (!is_valid("Request") || !is_valid("KVCache")) report("wrong data: a listed domain is refused");
        if (is_valid("request") || is_valid("ModelExecute")) report("wrong data: an unlisted domain is accepted");
    }
    return 0;
}
