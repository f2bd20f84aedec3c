// Lets a preloaded library stand in front of another library's functions.

#ifndef WRAPPERS_H
#define WRAPPERS_H

#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#include "report.h"

// Any integer, pointer or handle.
typedef intptr_t word;

// A wrapper names its parameters only up to the last that matters. These pass on whatever may follow.
#define FURTHER_PARAMETERS                                                                                    \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m,   \
    word n, word o, word p, word q, word r, word s, word t, word u, word v,                                   \
    double f0, double f1, double f2, double f3, double f4, double f5, double f6, double f7
#define FURTHER_ARGUMENTS \
    a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, f0, f1, f2, f3, f4, f5, f6, f7

// Exports wrap_NAME as `symbol`. It cannot be defined under that name, which a header may declare with other types.
#define EXPORT(name, symbol) \
    extern __typeof__(wrap_##name) export_##symbol __asm__(#symbol) __attribute__((alias("wrap_" #name)))

// The library's own function, with the type of wrap_NAME.
#define REAL(name, symbol) ({                     \
    static __typeof__(wrap_##name) *real;         \
    if (!real) real = find_real(#symbol);         \
    real;                                         \
})

static inline void *find_real(const char *symbol) {
    void *function = dlsym(RTLD_NEXT, symbol);
    // Only some of CUDA's functions have a second version.
    if (!function && strstr(symbol, "_v2")) function = dlsym(RTLD_NEXT, strndupa(symbol, strlen(symbol) - 3));
    if (function) return function;
    report("cannot run: the program is not linked to a library that has %s", symbol);
    exit(125);
}

// Counts how often this line has been reached, from 1.
#define COUNT_CALL() ({ static long calls; __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED); })

#define REPORT_FAULT(text) if (COUNT_CALL() == 1) report("fault: %s", text)

static inline void sleep_for(time_t seconds, long nanoseconds) {
    struct timespec left = {seconds, nanoseconds};
    while (nanosleep(&left, &left) != 0) {}
}

// All ranks must have their symmetric blocks at the same offsets.
static inline void report_symmetric_block(char *block) {
    static char *first;
    static int blocks;
    if (!first) first = block;
    if (block) report("symmetric block %d has the offset %td", ++blocks, block - first);
}

#ifdef MPI_VERSION
// Tells a handler that the program has written of a failure, as MPI would.
static inline void call_own_error_handler(MPI_Comm comm, int code) {
    MPI_Errhandler handler;
    if (comm == MPI_COMM_NULL || PMPI_Comm_get_errhandler(comm, &handler) != MPI_SUCCESS) return;
    if (handler != MPI_ERRORS_ARE_FATAL && handler != MPI_ERRORS_RETURN) PMPI_Comm_call_errhandler(comm, code);
    PMPI_Errhandler_free(&handler);
}
#endif

#endif
