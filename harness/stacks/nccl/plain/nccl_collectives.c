// The ranks form a communicator, with a GPU each, and run every combination of these lists on seeded data.

#include "communicator.h"
#include "reduction.h"

#define CCL "nccl"
#define COLLECTIVES "allreduce", "broadcast", "reduce", "allgather", "reduce_scatter", "send_recv"
#define TYPES "int8", "uint8", "int32", "uint32", "int64", "uint64", "half", "float", "double", "bfloat16"
#define OPERATORS "sum", "prod", "max", "min", "avg", "premulsum"
#define LAYOUTS "apart", "in_place", "unaligned", "unaligned_in_place"
#define COUNTS 1021
#define SAMPLE 0
#define SEED 0
#define ROUNDS 1
#define WAIT "poll"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum { ALLREDUCE, BROADCAST, REDUCE, ALLGATHER, REDUCE_SCATTER, SEND_RECV, ALLTOALL, GATHER, SCATTER };
static const char *const collective_names[] = {"allreduce", "broadcast", "reduce", "allgather", "reduce_scatter",
                                               "send_recv", "alltoall",  "gather", "scatter"};

// RCCL has the last three, and NCCL from 2.28.
#ifdef __HIP_PLATFORM_AMD__
#define ALLTOALL_FUNCTION ncclAllToAll
#elif NCCL_VERSION_CODE >= 22800
#define ALLTOALL_FUNCTION ncclAlltoAll
#endif

// The bits of a layout.
enum { IN_PLACE = 1, UNALIGNED = 2 };
static const char *const layout_names[] = {"apart", "in_place", "unaligned", "unaligned_in_place"};

// The least length of a guard zone, and what aligned terms and results start at a multiple of.
enum { GUARD = 4096 };

struct combination {
    int collective, type, operator, layout;
    size_t count;
};

// The place of `name` among `names`.
#define NUMBER(names, name) number(names, LENGTH(names), name)
static int number(const char *const *names, size_t count, const char *name) {
    size_t place = 0;
    while (place < count && strcmp(names[place], name) != 0) place++;
    REQUIRE(place < count);
    return place;
}

static struct data data_of(const struct combination *it, long round) {
    uint64_t key = SEED;
    uint64_t values[] = {it->collective, it->type, it->operator % NO_OPERATOR, it->layout, it->count, round};
    for (size_t place = 0; place < LENGTH(values); place++) key = mix(key, values[place]);
    return (struct data){key, rank_count(), it->operator, formats[it->type]};
}

// Both libraries have them from 2.24, on some GPUs. A gfx942 has other formats under the same names.
static int has_fp8(void) {
    int version, device, major;
    CHECK(ncclGetVersion(&version));
#ifdef __HIP_PLATFORM_AMD__
    int minor;
    CHECK(hipGetDevice(&device));
    CHECK(hipDeviceGetAttribute(&major, hipDeviceAttributeComputeCapabilityMajor, device));
    CHECK(hipDeviceGetAttribute(&minor, hipDeviceAttributeComputeCapabilityMinor, device));
    return version >= 22400 && !(major == 9 && minor == 4);
#else
    CHECK(cuCtxGetDevice(&device));
    CHECK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    return version >= 22400 && major >= 9;
#endif
}

static int can_run(const struct combination *it) {
    int ranks = rank_count();
#ifndef ALLTOALL_FUNCTION
    if (it->collective >= ALLTOALL) return 0;
#endif
    if ((it->collective == SEND_RECV || it->collective == ALLTOALL) && it->layout & IN_PLACE) return 0;
    // NCCL averages floats by multiplying each with 1/ranks, which must be exact.
    if (it->operator == AVG && formats[it->type].fraction_bits && (ranks & (ranks - 1) || ranks > 32)) return 0;
    return it->type < FIRST_FP8 || has_fp8();
}

static int compare_keys(const void *one, const void *other) {
    return data_of(one, 0).key < data_of(other, 0).key ? -1 : data_of(one, 0).key > data_of(other, 0).key;
}

static void enqueue(const struct combination *it, const struct data *data, char *from, char *to, char *scalars[2]) {
    int rank = own_rank(), ranks = data->ranks, root = data->key % ranks, is_on_host = data->key >> 63;
    size_t count = it->count;
    ncclDataType_t type = it->type;
    ncclRedOp_t operator = it->operator;
    if (it->operator == PREMULSUM) {
        ncclScalarResidence_t place = is_on_host ? ncclScalarHostImmediate : ncclScalarDevice;
        CHECK(ncclRedOpCreatePreMulSum(&operator, scalars[is_on_host], type, place, communicator));
    }
    switch (it->collective) {
    case ALLREDUCE: CHECK(ncclAllReduce(from, to, count, type, operator, communicator, NULL)); break;
    case BROADCAST: CHECK(ncclBroadcast(from, to, count, type, root, communicator, NULL)); break;
    case REDUCE: CHECK(ncclReduce(from, to, count, type, operator, root, communicator, NULL)); break;
    case ALLGATHER: CHECK(ncclAllGather(from, to, count, type, communicator, NULL)); break;
    case REDUCE_SCATTER: CHECK(ncclReduceScatter(from, to, count, type, operator, communicator, NULL)); break;
#ifdef ALLTOALL_FUNCTION
    case ALLTOALL: CHECK(ALLTOALL_FUNCTION(from, to, count, type, communicator, NULL)); break;
    case GATHER: CHECK(ncclGather(from, to, count, type, root, communicator, NULL)); break;
    case SCATTER: CHECK(ncclScatter(from, to, count, type, root, communicator, NULL)); break;
#endif
    case SEND_RECV:
        CHECK(ncclGroupStart());
        CHECK(ncclSend(from, count, type, (rank + 1) % ranks, communicator, NULL));
        CHECK(ncclRecv(to, count, type, (rank + ranks - 1) % ranks, communicator, NULL));
        CHECK(ncclGroupEnd());
    }
    if (it->operator == PREMULSUM) CHECK(ncclRedOpDestroy(operator, communicator));
}

static void abort_and_exit(void) {
    CHECK(ncclCommAbort(communicator));
    gpu_synchronize();
    exit(0);
}

static void wait_for_kernel(void) {
    enum { POLLS_FOR_EACH_LOOK = 1000 };
    if (strcmp(WAIT, "synchronize") == 0) gpu_synchronize();
    for (long polls = 1; gpu_is_busy(); polls++, usleep(200)) {
        poll_errors();
        if (strcmp(WAIT, "watchdog") != 0 || polls % POLLS_FOR_EACH_LOOK != 0) continue;
        for (int rank = 0; rank < rank_count(); rank++) {
            if (has_ended(rank)) abort_and_exit();
        }
    }
}

static uint64_t right_result(const struct combination *it, const struct data *data, size_t index) {
    switch (it->collective) {
    case BROADCAST: return term(data, data->key % data->ranks, index);
    case SCATTER: return term(data, data->key % data->ranks, own_rank() * it->count + index);
    case GATHER:
    case ALLGATHER: return term(data, index / it->count, index % it->count);
    case ALLTOALL: return term(data, index / it->count, own_rank() * it->count + index % it->count);
    case REDUCE_SCATTER: return reduced(data, own_rank() * it->count + index);
    case SEND_RECV: return term(data, (own_rank() + data->ranks - 1) % data->ranks, index);
    default: return reduced(data, index);
    }
}

// Reports the first of the elements in `bytes` bytes that differs from `expected`, which is an expression of `index`.
#define VERIFY_BITS(what, start, bytes, expected)                                                \
    for (size_t index = 0; index < (bytes) / size; index++) {                                    \
        uint64_t arrived = 0, right = (expected) & UINT64_MAX >> (64 - 8 * size);                \
        memcpy(&arrived, (start) + index * size, size);                                          \
        if (arrived == right) continue;                                                          \
        report("wrong data: [%zu] of %s is %#lx, not %#lx", index, what, arrived, right);        \
        break;                                                                                   \
    }

// One buffer holds the scalar of a premulsum, and then the terms and the result with guard zones around them.
static void run(const struct combination *it, long round) {
    struct data data = data_of(it, round);
    int rank = own_rank(), is_in_place = it->layout & IN_PLACE;
    size_t size = data.format.bytes, block = it->count * size, skew = it->layout & UNALIGNED ? size : 0;
    int kind = it->collective, is_root = rank == (int)(data.key % data.ranks);
    int splits = kind == REDUCE_SCATTER || (kind == SCATTER && is_root);
    int joins = kind == ALLGATHER || (kind == GATHER && is_root);
    size_t term_bytes = block * (splits || kind == ALLTOALL ? data.ranks : 1);
    size_t result_bytes = block * (joins || kind == ALLTOALL ? data.ranks : 1);
    if (!is_root && kind == SCATTER) term_bytes = 0;
    if (!is_root && (kind == REDUCE || kind == GATHER)) result_bytes = 0;
    size_t first = 2 * GUARD + skew, terms = first, result = first;
    if (!is_in_place) result = (first + term_bytes + 2 * GUARD - 1) / GUARD * GUARD + 3 * skew;
    else if (joins) terms += rank * block;
    else if (splits) result += rank * block;
    size_t end = terms + term_bytes > result + result_bytes ? terms + term_bytes : result + result_bytes;

    char *host = memset(allocate(end + GUARD), GUARD_BYTE, end + GUARD);
    memcpy(host, &(uint64_t){encode(&data, factor(rank))}, size);
    for (size_t index = 0; index < term_bytes / size; index++) {
        memcpy(host + terms + index * size, &(uint64_t){term(&data, rank, index)}, size);
    }
    size_t length = end + GUARD;
    if (getenv("WORKLOAD_SHORTFALL")) {
        size_t shortfall = atol(getenv("WORKLOAD_SHORTFALL"));
        length = result + (shortfall < result_bytes ? result_bytes - shortfall : 0);
    }
    char *buffer = gpu_allocate(length);
    gpu_write(buffer, host, length);
    enqueue(it, &data, buffer + terms, buffer + result, (char *[]){buffer, host});
    wait_for_kernel();
    gpu_read(host, buffer, length);
    gpu_free(buffer);

    VERIFY_BITS("the result", host + result, result_bytes, right_result(it, &data, index));
    if (!is_in_place) {
        VERIFY_BITS("the input", host + terms, term_bytes, term(&data, rank, index));
        verify_guard("between the terms and the result", host + terms + term_bytes, result - terms - term_bytes);
    }
    verify_guard("before the buffers", host + GUARD, first - GUARD);
    verify_guard("past the result", host + end, GUARD);
    free(host);
}

static void run_collective(int collective, long round) {
    static const char *const types[] = {TYPES}, *const operators[] = {OPERATORS}, *const layouts[] = {LAYOUTS};
    static const size_t counts[] = {COUNTS};
    static struct combination all[LENGTH(types) * (LENGTH(operators) + 1) * LENGTH(layouts) * LENGTH(counts)];
    const char *own_type = getenv("WORKLOAD_DATA_TYPE");
    int reduces = collective == ALLREDUCE || collective == REDUCE || collective == REDUCE_SCATTER;
    size_t chosen = 0;
    for (size_t type = 0; type < (own_type ? 1 : LENGTH(types)); type++)
        for (size_t operator = 0; operator < (reduces ? LENGTH(operators) : 1); operator++)
            for (size_t layout = 0; layout < LENGTH(layouts); layout++)
                for (size_t count = 0; count < LENGTH(counts); count++) {
                    all[chosen] = (struct combination){
                        collective, NUMBER(type_names, own_type ? own_type : types[type]),
                        reduces ? NUMBER(operator_names, operators[operator]) : NO_OPERATOR,
                        NUMBER(layout_names, layouts[layout]), counts[count]};
                    chosen += can_run(&all[chosen]);
                }
    if (SAMPLE > 0) qsort(all, chosen, sizeof *all, compare_keys);
    if (SAMPLE > 0 && chosen > SAMPLE) chosen = SAMPLE;
    for (const struct combination *it = all; it < all + chosen; it++) {
        fprintf(stderr, "%s of %zu %s (%s, %s)\n", collective_names[collective], it->count, type_names[it->type],
                operator_names[it->operator], layout_names[it->layout]);
        run(it, round);
    }
}

int main(void) {
    static const char *const collectives[] = {COLLECTIVES};
    const char *own = getenv("WORKLOAD_COLLECTIVE");
    join_communicator();
    for (long round = 0; round < ROUNDS; round++) {
        for (size_t place = 0; place < (own ? 1 : LENGTH(collectives)); place++) {
            run_collective(NUMBER(collective_names, own ? own : collectives[place]), round);
        }
        end_round();
    }
    wait_for_peers();
    if (strcmp(WAIT, "watchdog") == 0) abort_and_exit();
    CHECK(ncclCommDestroy(communicator));
    return 0;
}
