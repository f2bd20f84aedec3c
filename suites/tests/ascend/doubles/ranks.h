/* What the doubles share. They test rankle's bindings, and say nothing about the vendor's libraries. */
#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The virtual NPU has these. */
int aclrtMalloc(void **buffer, size_t bytes, int policy);
int aclrtFree(void *buffer);
int aclrtMemcpy(void *to, size_t room, const void *from, size_t bytes, int kind);
enum { TO_DEVICE = 1, TO_HOST = 2 };

/* acl.c has these. With no stream, run_queued does the work of all. */
void enqueue(void *stream, void (*work)(void));
void run_queued(void *stream);
void report(const char *format, ...);
void plog_error(const char *message);

static inline const char *chip_name(void) {
    return getenv("DOUBLE_SOC") ?: "Ascend910B3";
}

/* Whether the test has asked the double to misbehave in this way. */
static inline bool told_to(const char *misdeed) {
    const char *asked = getenv("DOUBLE");
    return asked && strcmp(asked, misdeed) == 0;
}

/* Gives `bytes` to the other members, and returns those of `sender`. All must call it in step. */
static inline void *swap(int team, int member, int sender, int step, const void *data, size_t bytes) {
    const char *format = "%s/exchange/double-%d-%d-%d%s", *job = getenv("RANKLE_JOB");
    char partial[4096], path[4096];
    snprintf(partial, sizeof partial, format, job, team, member, step, ".partial");
    snprintf(path, sizeof path, format, job, team, member, step, "");
    FILE *file = fopen(partial, "w");
    assert(fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0 && rename(partial, path) == 0);

    snprintf(path, sizeof path, format, job, team, sender, step, "");
    while (!(file = fopen(path, "r"))) usleep(1000);
    void *theirs = malloc(bytes);
    assert(fread(theirs, 1, bytes, file) == bytes && fclose(file) == 0);
    return theirs;
}
