// How a rank tells run.sh what it has seen: in lines on standard error. Include it after mpi.h, if there is an MPI.

#ifndef REPORT_H
#define REPORT_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((format(printf, 1, 2))) static inline void report(const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "reproducer: %s\n", text);
}

// The rank's number, which run.sh provides so that it is known before the library has started.
static inline int own_rank(void) {
    const char *rank = getenv("REPRODUCER_RANK");
    return rank ? atoi(rank) : 0;
}

#ifdef MPI_VERSION
#define NAME_IF(class) case class: return #class
static inline const char *mpi_error_name(int code) {
    int error_class = code;
    // Open MPI's codes are their classes, and it refuses this call unless MPI_Init has been called.
#ifndef OPEN_MPI
    MPI_Error_class(code, &error_class);
#endif
    switch (error_class) {
        NAME_IF(MPI_ERR_ARG); NAME_IF(MPI_ERR_BUFFER); NAME_IF(MPI_ERR_COMM); NAME_IF(MPI_ERR_COUNT);
        NAME_IF(MPI_ERR_IN_STATUS); NAME_IF(MPI_ERR_INTERN); NAME_IF(MPI_ERR_IO); NAME_IF(MPI_ERR_NO_MEM);
        NAME_IF(MPI_ERR_NO_SUCH_FILE); NAME_IF(MPI_ERR_OP); NAME_IF(MPI_ERR_OTHER); NAME_IF(MPI_ERR_RANK);
        NAME_IF(MPI_ERR_REQUEST); NAME_IF(MPI_ERR_RMA_RANGE); NAME_IF(MPI_ERR_RMA_SYNC); NAME_IF(MPI_ERR_ROOT);
        NAME_IF(MPI_ERR_SIZE); NAME_IF(MPI_ERR_TAG); NAME_IF(MPI_ERR_TRUNCATE); NAME_IF(MPI_ERR_TYPE);
        NAME_IF(MPI_ERR_UNKNOWN); NAME_IF(MPI_ERR_WIN);
    }
    return "(another class)";
}
#endif

#endif
