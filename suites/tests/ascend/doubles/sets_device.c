/* A service that takes its NPU through the call that its argument names, if any, and then waits for that NPU. */
#include <dlfcn.h>
#include <string.h>

int main(int argc, char **argv) {
    void *runtime = dlopen("libprofapi.so", RTLD_LAZY), *context;
    if (strcmp(argv[1], "aclrtSetDevice") == 0) ((int (*)(int))dlsym(runtime, argv[1]))(0);
    if (strcmp(argv[1], "aclrtCreateContext") == 0) ((int (*)(void **, int))dlsym(runtime, argv[1]))(&context, 0);
    return ((int (*)(void))dlsym(runtime, "aclrtSynchronizeDevice"))();
}
