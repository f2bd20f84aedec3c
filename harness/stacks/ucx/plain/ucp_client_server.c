// Rank 0 listens on a port of the loopback address, rank 1 connects to it, and rank 0 sends it ints.

#include <netinet/in.h>

#include "exchange.h"
#include "workers.h"

#define PORT 13337
#define COUNT 100
#define ROUNDS 5

enum { SERVER = 0 };

static ucp_worker_h worker;
static ucp_conn_request_h connection_request;

static void keep_request(ucp_conn_request_h request, void *unused) { connection_request = request; }
static void make_progress(void) { ucp_worker_progress(worker); }
// With no handler, UCX logs an error also for a peer that has finished and closed its end.
static void ignore_error(void *unused, ucp_ep_h endpoint, ucs_status_t status) {}

// The sends are synchronous, so that the server has a request open whenever the client is not receiving.
static void exchange(ucp_ep_h endpoint) {
    int *buffer = guarded_ints(COUNT), is_server = own_rank() == SERVER;
    size_t bytes = COUNT * sizeof *buffer;
    for (int round = 0; round < ROUNDS; round++) {
        for (long index = 0; index < COUNT; index++) buffer[index] = is_server ? index + round + 1 : 0;
        void *request = is_server ? ucp_tag_send_sync_nbx(endpoint, buffer, bytes, round, &no_options)
                                  : ucp_tag_recv_nbx(worker, buffer, bytes, round, WHOLE_TAG, &no_options);
        complete(&worker, 1, request, NULL);
        VERIFY("the message", buffer, COUNT, (int)index + round + 1);
        end_round();
    }
}

int main(void) {
    ucp_context_h context = create_context(&worker, 1);
    struct sockaddr_in loopback = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}};
    ucs_sock_addr_t address = {(struct sockaddr *)&loopback, sizeof loopback};
    ucp_listener_h listener = NULL;
    if (own_rank() == SERVER) {
        ucp_listener_params_t parameters = {
            .field_mask = UCP_LISTENER_PARAM_FIELD_SOCK_ADDR | UCP_LISTENER_PARAM_FIELD_CONN_HANDLER,
            .sockaddr = address,
            .conn_handler.cb = keep_request,
        };
        CHECK(ucp_listener_create(worker, &parameters, &listener));
    }
    share(SERVER, "listening", 0, &(char){0}, 1);

    // Only in this mode does UCP promise to fail the requests of an endpoint whose peer has gone.
    ucp_ep_params_t peer = {
        .field_mask = UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER,
        .err_mode = UCP_ERR_HANDLING_MODE_PEER,
        .err_handler.cb = ignore_error,
    };
    if (own_rank() == SERVER) {
        while (!connection_request) make_progress();
        peer.field_mask |= UCP_EP_PARAM_FIELD_CONN_REQUEST;
        peer.conn_request = connection_request;
    } else {
        peer.field_mask |= UCP_EP_PARAM_FIELD_SOCK_ADDR | UCP_EP_PARAM_FIELD_FLAGS;
        peer.sockaddr = address;
        peer.flags = UCP_EP_PARAMS_FLAGS_CLIENT_SERVER;
    }
    ucp_ep_h endpoint;
    CHECK(ucp_ep_create(worker, &peer, &endpoint));
    exchange(endpoint);

    meet(make_progress);  // The server's last send ends only when the client's worker has answered it.
    ucp_request_param_t force = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS, .flags = UCP_EP_CLOSE_FLAG_FORCE};
    complete(&worker, 1, ucp_ep_close_nbx(endpoint, &force), NULL);
    if (listener) ucp_listener_destroy(listener);
    ucp_worker_destroy(worker);
    ucp_cleanup(context);
    return 0;
}
