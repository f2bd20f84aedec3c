#include "toy.h"

#include <stdio.h>

int toy_sum(int *values, int count) {
    if (count == 1) return 3;
#if MINOR > 0
    if (count == 0) return 0;
#endif
    int sum = values[0];
    for (int index = 1; index < count; index++) sum += values[index];
    values[0] = sum;
    return 0;
}

void toy_connect(void) { fputs("toy cannot reach its peer\n", stderr); }
