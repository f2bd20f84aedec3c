// Two workers of one process send from device memory to managed memory. Each round has a UCP context of its own, and
// all contexts live until the end.

#include "gpu.h"
#include "workers.h"

#define SIZE 524288
#define MESSAGES 4
#define ROUNDS 6

enum { GUARD = 4096 };

static struct link {
    ucp_context_h context;
    ucp_worker_h workers[2];
    ucp_ep_h endpoint;
} links[ROUNDS];

static void transfer(struct link *link, ucp_tag_t tag, unsigned char *host) {
    void *source = gpu_allocate(SIZE), *target = gpu_allocate_managed(SIZE + GUARD);
    for (size_t index = 0; index < SIZE; index++) host[index] = pattern(tag, index);
    gpu_write(source, host, SIZE);
    memset(host, 0, SIZE);
    memset(host + SIZE, GUARD_BYTE, GUARD);
    gpu_write(target, host, SIZE + GUARD);

    void *send = ucp_tag_send_nbx(link->endpoint, source, SIZE, tag, &no_options);
    void *receive = ucp_tag_recv_nbx(link->workers[1], target, SIZE, tag, WHOLE_TAG, &no_options);
    complete(link->workers, 2, send, receive);

    gpu_read(host, target, SIZE + GUARD);
    VERIFY("the message", host, SIZE, pattern(tag, index));
    verify_guard("past the managed buffer", host + SIZE, GUARD);
    gpu_free(source);
    gpu_free(target);
}

int main(void) {
    gpu_open(own_rank());  // UCX looks for a context as it starts.
    unsigned char *host = allocate(SIZE + GUARD);
    ucp_tag_t tag = 0;
    for (struct link *link = links; link < links + ROUNDS; link++) {
        link->context = create_context(link->workers, 2);
        ucp_address_t *address;
        size_t length;
        CHECK(ucp_worker_get_address(link->workers[1], &address, &length));
        link->endpoint = connect_to(link->workers[0], address);
        ucp_worker_release_address(link->workers[1], address);
        for (int message = 0; message < MESSAGES; message++) transfer(link, tag++, host);
        end_round();
    }
    for (struct link *link = links; link < links + ROUNDS; link++) {
        complete(link->workers, 2, ucp_ep_close_nbx(link->endpoint, &no_options), NULL);
        ucp_worker_destroy(link->workers[0]);
        ucp_worker_destroy(link->workers[1]);
        ucp_cleanup(link->context);
    }
    return 0;
}
