/* What each rank runs. rankle compiles it, and provides rankle.h. */
#include <pair.h>
#include <rankle.h>

enum { COUNT = 256, ROUNDS = 40 };

int main(void) {
    int rank, mine[COUNT], sums[COUNT];
    if (pair_init(&rank) != PAIR_OK) return 1;

    for (int round = 0; round < ROUNDS; round++) {
        for (int index = 0; index < COUNT; index++) mine[index] = round + index + rank;
        if (pair_allreduce(mine, sums, COUNT) != PAIR_OK) return 1;

        for (int index = 0; index < COUNT; index++) {
            int right = 2 * (round + index) + 1;
            if (sums[index] != right) rankle_wrong_data("sum %d is %d, not %d", index, sums[index], right);
        }
        rankle_end_round();
    }
    return pair_finalize();
}
