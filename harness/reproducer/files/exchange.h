// How ranks that have no MPI meet: through files in the folder that run.sh names.

#include <limits.h>
#include <unistd.h>

#include "workload.h"

static inline int rank_count(void) {
    REQUIRE(getenv("WORLD_SIZE") != NULL);
    return atoi(getenv("WORLD_SIZE"));
}

static inline char *rank_file(char path[PATH_MAX], int rank, const char *name, int number) {
    snprintf(path, PATH_MAX, "%s/rank-%d/.%s-%d", getenv("REPRODUCER_LOGS"), rank, name, number);
    return path;
}

static inline int has_ended(int rank) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/rank-%d/status", getenv("REPRODUCER_LOGS"), rank);
    return access(path, F_OK) == 0;
}

static inline void publish(const char *name, int number, const void *data, size_t bytes) {
    char partial[PATH_MAX], path[PATH_MAX];
    FILE *file = fopen(rank_file(partial, own_rank(), "partial", 0), "w");
    REQUIRE(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
    REQUIRE(rename(partial, rank_file(path, own_rank(), name, number)) == 0);
}

// Waits for what `rank` publishes, and calls `meanwhile` unless it is null. Returns 0 if that rank has ended first.
static inline int await(int rank, const char *name, int number, void *data, size_t bytes, void (*meanwhile)(void)) {
    for (char path[PATH_MAX];; usleep(2000)) {
        int is_gone = has_ended(rank);
        FILE *file = fopen(rank_file(path, rank, name, number), "r");
        if (file) {
            REQUIRE(fread(data, 1, bytes, file) == bytes && fclose(file) == 0);
            return 1;
        }
        if (is_gone) return 0;
        if (meanwhile) meanwhile();
    }
}

// Gives every rank the data of `root`. If the root has given up, its own log says why.
static inline void share(int root, const char *name, int number, void *data, size_t bytes) {
    if (own_rank() == root) publish(name, number, data, bytes);
    else if (!await(root, name, number, data, bytes, NULL)) exit(1);
}

// Waits until every rank has come here, or has ended.
static inline void meet(void (*meanwhile)(void)) {
    static int number;
    char nothing = 0;
    publish("barrier", ++number, &nothing, 1);
    for (int rank = 0; rank < rank_count(); rank++) await(rank, "barrier", number, &nothing, 1, meanwhile);
}

// Shared memory lives until all ranks have let go of it, and none may take more while another is measured.
static inline void end_round_together(void) {
    meet(NULL);
    end_round();
    meet(NULL);
}
