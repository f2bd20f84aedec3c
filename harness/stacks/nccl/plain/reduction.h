// The terms of a reduction, and its right result.
//
// The order of reduction cannot matter. Integers have random bits and wrap around. Floating-point terms are whole
// multiples of a power of two, and so small that nothing is rounded. An element is passed around as its bits.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// The elements repeat after this many, which is a prime.
enum { PERIOD = 16381 };

// In the order of ncclRedOp_t. A collective with no operator only moves its data, which then has random bits.
enum { SUM, PROD, MAX, MIN, AVG, PREMULSUM, NO_OPERATOR };
static const char *const operator_names[] = {"sum", "prod", "max", "min", "avg", "premulsum", "copy"};

// In the order of ncclDataType_t.
enum { FIRST_FP8 = 10 };
static const char *const type_names[] = {"int8", "uint8", "int32",  "uint32",   "int64",    "uint64",
                                         "half", "float", "double", "bfloat16", "fp8_e4m3", "fp8_e5m2"};
// An integer has no bits of fraction.
static const struct format { int bytes, is_signed, fraction_bits; } formats[] = {
    {1, 1, 0}, {1, 0, 0}, {4, 1, 0}, {4, 0, 0}, {8, 1, 0}, {8, 0, 0},
    {2, 1, 10}, {4, 1, 23}, {8, 1, 52}, {2, 1, 7}, {1, 1, 3}, {1, 1, 2}};

// The data of one collective on all ranks.
struct data {
    uint64_t key;
    int ranks, operator;
    struct format format;
};

// A random number that depends on both arguments, through SplitMix64.
static inline uint64_t mix(uint64_t key, uint64_t value) {
    uint64_t state = key + (value + 1) * 0x9e3779b97f4a7c15;
    state = (state ^ (state >> 30)) * 0xbf58476d1ce4e5b9;
    state = (state ^ (state >> 27)) * 0x94d049bb133111eb;
    return state ^ (state >> 31);
}

static inline uint64_t random_bits(const struct data *data, uint64_t rank, size_t index) {
    return mix(data->key, rank << 32 | index % PERIOD);
}

// What `rank` multiplies its terms with in a premulsum.
static inline int factor(int rank) { return (int[]){-2, 2, -1, 2}[rank % 4]; }

// The bits of a number that the type holds exactly.
static inline uint64_t encode(const struct data *data, double number) {
    int fraction_bits = data->format.fraction_bits, exponent_bits = 8 * data->format.bytes - 1 - fraction_bits;
    if (!fraction_bits) return (int64_t)number;
    uint64_t bits, one = 1ULL << 52;
    memcpy(&bits, &number, sizeof bits);
    uint64_t sign = bits >> 63 << (exponent_bits + fraction_bits), significand = one | (bits & (one - 1));
    if (number == 0) return sign;
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023 + (1 << (exponent_bits - 1)) - 1;
    // The leading 1 of a normal number carries into the exponent's field. A subnormal one has it lower down.
    if (exponent <= 0) return sign | significand >> (52 - fraction_bits + 1 - exponent);
    return sign | (((uint64_t)(exponent - 1) << fraction_bits) + (significand >> (52 - fraction_bits)));
}

static inline __int128 integer_term(const struct data *data, int rank, size_t index) {
    uint64_t bits = random_bits(data, rank, index);
    int unused = 64 - 8 * data->format.bytes;
    __int128 term = data->format.is_signed ? (__int128)((int64_t)bits >> unused) : (__int128)(bits >> unused);
    // Even factors would soon make every product 0, and the sum of an average must not wrap around.
    return data->operator == PROD ? term | 1 : data->operator == AVG ? term / data->ranks : term;
}

// The ranks share the significant bits out among themselves, and take turns at getting the remainder.
static inline double float_term(const struct data *data, int rank, size_t index) {
    uint64_t bits = random_bits(data, rank, index), turn = (rank + index % PERIOD) % data->ranks;
    int precision = data->format.fraction_bits + 1;
    double unit = (1 << random_bits(data, data->ranks, index) % 8) / 16.0;
    if (data->operator == PROD) {
        double size = 1 + bits % (1ULL << (precision + turn) / data->ranks);
        return size * (turn == 0 ? unit : 1) * (bits >> 63 ? -1 : 1);
    }
    uint64_t limit = 1ULL << precision;
    if (data->operator != MAX && data->operator != MIN) limit = (limit + turn) / data->ranks;
    if (data->operator == PREMULSUM) limit /= abs(factor(rank));
    return unit * ((int64_t)(bits % (2 * limit + 1)) - (int64_t)limit);
}

// What `rank` contributes at `index`.
static inline uint64_t term(const struct data *data, int rank, size_t index) {
    if (data->operator == NO_OPERATOR) return random_bits(data, rank, index);
    if (data->format.fraction_bits) return encode(data, float_term(data, rank, index));
    return integer_term(data, rank, index);
}

// Reduces the terms of all ranks into `result`. Products are taken in `product_type`, which may wrap around.
#define REDUCE_ALL(result, term_of, product_type)                                            \
    for (int rank = 0; rank < data->ranks; rank++) {                                         \
        __typeof__(result) next = term_of(data, rank, index);                                \
        if (data->operator == PREMULSUM) next *= factor(rank);                               \
        if (rank == 0) result = next;                                                        \
        else if (data->operator == PROD) result = (product_type)result * (product_type)next; \
        else if (data->operator == MAX) result = next > result ? next : result;              \
        else if (data->operator == MIN) result = next < result ? next : result;              \
        else result += next;                                                                 \
    }                                                                                        \
    if (data->operator == AVG) result /= data->ranks

static inline uint64_t reduced(const struct data *data, size_t index) {
    if (data->format.fraction_bits) {
        double number = 0;
        REDUCE_ALL(number, float_term, double);
        return encode(data, number);
    }
    __int128 integer = 0;
    REDUCE_ALL(integer, integer_term, uint64_t);
    return integer;
}
