/* How Cray MPICH starts, or with -DGTL its GPU Transport Layer. Each says which release it is. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef GTL
const char release_of_gtl[] = RELEASE;
#else
int PMPI_Init(int *argc, char ***argv);

int MPI_Init(int *argc, char ***argv) {
    const char *support = getenv("MPICH_GPU_SUPPORT_ENABLED"), *gtl = NULL;
    if (support && atoi(support) && !(gtl = dlsym(RTLD_DEFAULT, "release_of_gtl"))) {
        fputs("MPICH ERROR [Rank 0] [job id 1.0] [Mon Sep  4 13:00:27 2023] [nid001] - Abort(-1) (rank 0 in comm 0): "
              "MPIDI_CRAY_init: GPU_SUPPORT_ENABLED is requested, but GTL library is not linked\n",
              stderr);
        exit(255);
    }
    printf("Cray MPICH %s, GTL %s\n", RELEASE, gtl ? gtl : "off");
    return PMPI_Init(argc, argv);
}
#endif
