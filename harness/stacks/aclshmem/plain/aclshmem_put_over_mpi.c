// The included program, under an MPI's launcher and with that MPI as its bootstrap.

#define OVER_MPI 1
#include "aclshmem_put.c"
