// NCCL, or on AMD's GPUs RCCL, which has the same interface.

#ifdef __HIP_PLATFORM_AMD__
#include <rccl/rccl.h>
#else
#include <nccl.h>
#endif
