/* The variable PAIR_DEFECT plants one of three defects: leak, deadlock or wrong_sum. */
#include "pair.h"

#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int peer = -1;
static bool is_first;

static bool has_defect(const char *name) {
    const char *defect = getenv("PAIR_DEFECT");
    return defect && strcmp(defect, name) == 0;
}

static int accept_peer(const struct addrinfo *address) {
    int listener = socket(address->ai_family, SOCK_STREAM, 0);
    bool listens = bind(listener, address->ai_addr, address->ai_addrlen) == 0 && listen(listener, 1) == 0;
    int connection = listens ? accept(listener, NULL, NULL) : -1;
    close(listener);
    return connection;
}

/* The other rank may not be listening yet. */
static int connect_to_peer(const struct addrinfo *address) {
    for (int attempt = 0; attempt < 3000; attempt++) {
        int connection = socket(address->ai_family, SOCK_STREAM, 0);
        if (connect(connection, address->ai_addr, address->ai_addrlen) == 0) return connection;
        close(connection);
        usleep(10000);
    }
    return -1;
}

int pair_init(int *rank) {
    const char *number = getenv("RANK");
    struct addrinfo *address;
    if (!number || getaddrinfo(getenv("MASTER_ADDR"), getenv("MASTER_PORT"), NULL, &address) != 0) {
        return PAIR_ERR_CONNECTION;
    }
    *rank = atoi(number);
    is_first = *rank == 0;
    peer = is_first ? accept_peer(address) : connect_to_peer(address);
    freeaddrinfo(address);
    return peer < 0 ? PAIR_ERR_CONNECTION : PAIR_OK;
}

static bool put(const void *data, ssize_t bytes) { return send(peer, data, bytes, MSG_NOSIGNAL) == bytes; }

static bool get(void *data, ssize_t bytes) { return recv(peer, data, bytes, MSG_WAITALL) == bytes; }

/* One rank must send first, and the other receive first. */
static bool swap(const void *mine, void *theirs, ssize_t bytes) {
    if (is_first && !has_defect("deadlock")) return put(mine, bytes) && get(theirs, bytes);
    return get(theirs, bytes) && put(mine, bytes);
}

int pair_allreduce(const int *mine, int *sums, int count) {
    int their_count;
    if (!swap(&count, &their_count, sizeof count)) return PAIR_ERR_CONNECTION;
    if (their_count != count) {
        fprintf(stderr, "pair: error: this rank has %d numbers, and the other has %d\n", count, their_count);
        return PAIR_ERR_COUNT;
    }

    int *theirs = calloc(count, sizeof *theirs);
    if (!theirs) return PAIR_ERR_MEMORY;
    bool arrived = swap(mine, theirs, count * sizeof *theirs);
    if (has_defect("wrong_sum")) theirs[count - 1] = 0;
    for (int index = 0; arrived && index < count; index++) sums[index] = mine[index] + theirs[index];
    if (!has_defect("leak")) free(theirs);
    return arrived ? PAIR_OK : PAIR_ERR_CONNECTION;
}

int pair_finalize(void) { return close(peer) == 0 ? PAIR_OK : PAIR_ERR_CONNECTION; }
