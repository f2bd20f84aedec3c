// Checks of calls and data, for the program beside this file.

#ifndef WORKLOAD_H
#define WORKLOAD_H

#include <dlfcn.h>
#include <string.h>

#include "report.h"

// Gives up if the call fails. The library is not shut down then, since that could block.
#define CHECK(call) check(#call, (call))
static inline void check(const char *call, long status) {
    if (status == 0) return;
    report("error: %.*s returned %ld", (int)strcspn(call, "("), call, status);
    exit(1);
}

#define CHECK_POINTER(call) check_pointer(#call, (call))
static inline void *check_pointer(const char *call, void *result) {
    if (result) return result;
    report("error: %.*s returned NULL", (int)strcspn(call, "("), call);
    exit(1);
}

// Stops for a reason that says nothing about the library under test.
#define REQUIRE(condition) ((condition) ? (void)0 : (report("cannot run: %s does not hold", #condition), exit(125)))

static inline void *allocate(size_t bytes) {
    void *block = calloc(bytes + 1, 1);
    REQUIRE(block != NULL);
    return block;
}

// Reports the first element that differs from `expected`, which is an expression of `index`.
#define VERIFY(what, elements, count, expected)                                                            \
    for (size_t index = 0; index < (size_t)(count); index++) {                                             \
        if ((elements)[index] == (expected)) continue;                                                     \
        report("wrong data: [%zu] of %s is %d, not %d", index, what, (elements)[index], (int)(expected)); \
        break;                                                                                             \
    }

// The byte at `index` of a message. It is never 0, and its period is long, so that a misplaced fragment shows.
static inline unsigned char pattern(size_t message, size_t index) {
    return 1 + (index + index / 251 + 7 * message) % 255;
}

enum { GUARD_BYTE = 0xa5 };

static inline void verify_guard(const char *place, const void *zone, size_t bytes) {
    size_t written = 0;
    for (size_t index = 0; index < bytes; index++) written += ((const unsigned char *)zone)[index] != GUARD_BYTE;
    if (written) report("overrun: %zu bytes %s were written", written, place);
}

// Buffers with a guard zone at each end. The zones are verified when the rank exits, so also after an error.
enum { ZONE = 64 << 10, MOST_GUARDED = 4 };
static struct { char *start; size_t bytes; } guarded[MOST_GUARDED];
static int guarded_count;

static inline void verify_guarded(void) {
    for (int number = 0; number < guarded_count; number++) {
        verify_guard("before a buffer", guarded[number].start - ZONE, ZONE);
        verify_guard("past a buffer", guarded[number].start + guarded[number].bytes, ZONE);
    }
}

static inline int *guarded_ints(size_t count) {
    size_t bytes = count * sizeof(int);
    char *block = memset(allocate(bytes + 2 * ZONE), GUARD_BYTE, bytes + 2 * ZONE);
    if (guarded_count == 0) atexit(verify_guarded);
    guarded[guarded_count].start = block + ZONE;
    guarded[guarded_count++].bytes = bytes;
    return (int *)(block + ZONE);
}

// Ends a round, after which the rank should hold no more than before it. It does nothing unless leaks.c is preloaded.
static inline void end_round(void) {
    void (*sample)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, "sample_resources");
    if (sample) sample();
}

#endif
