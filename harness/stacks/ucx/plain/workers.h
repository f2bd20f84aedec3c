// UCP's contexts, workers and requests.

#include <ucp/api/ucp.h>

#include "workload.h"

#define WHOLE_TAG UINT64_MAX

static const ucp_request_param_t no_options;

static inline ucp_context_h create_context(ucp_worker_h *workers, int count) {
    ucp_context_h context;
    ucp_params_t parameters = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_TAG};
    CHECK(ucp_init(&parameters, NULL, &context));
    for (int number = 0; number < count; number++) {
        CHECK(ucp_worker_create(context, &(ucp_worker_params_t){0}, &workers[number]));
    }
    return context;
}

static inline ucp_ep_h connect_to(ucp_worker_h worker, const ucp_address_t *address) {
    ucp_ep_h endpoint;
    ucp_ep_params_t parameters = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS, .address = address};
    CHECK(ucp_ep_create(worker, &parameters, &endpoint));
    return endpoint;
}

// Waits for both requests, of which either may be null. Gives up at the first failure, since the other may never end.
static inline void complete(ucp_worker_h *workers, int count, ucs_status_ptr_t one, ucs_status_ptr_t other) {
    ucs_status_ptr_t requests[] = {one, other};
    while (requests[0] || requests[1]) {
        for (int place = 0; place < 2; place++) {
            if (!requests[place]) continue;
            if (UCS_PTR_IS_ERR(requests[place])) check("an operation", UCS_PTR_STATUS(requests[place]));
            for (int number = 0; number < count; number++) ucp_worker_progress(workers[number]);
            ucs_status_t status = ucp_request_check_status(requests[place]);
            if (status == UCS_INPROGRESS) continue;
            check("ucp_request_check_status", status);
            ucp_request_free(requests[place]);
            requests[place] = NULL;
        }
    }
}
