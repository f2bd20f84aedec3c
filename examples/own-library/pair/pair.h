/* A tiny communication library for two ranks. It stands for yours, and knows nothing of rankle. */
#ifndef PAIR_H
#define PAIR_H

enum { PAIR_OK, PAIR_ERR_CONNECTION, PAIR_ERR_COUNT, PAIR_ERR_MEMORY };

/* Connects the ranks, by the variables RANK, MASTER_ADDR and MASTER_PORT. */
int pair_init(int *rank);

/* Adds up the `count` numbers of both ranks. */
int pair_allreduce(const int *mine, int *sums, int count);

int pair_finalize(void);

#endif
