/* What an OTLP server's response means, by the specification's rules. */
#pragma once

#include "cli/push/answer.h"
#include "support/buffer.h"

enum {
    GRPC_PREFIX_SIZE = 5 /* before a message: whether it is compressed, and its size */
};

struct otlp_response {
    long status;
    struct buffer *body;
    bool is_grpc;
    /* The trailers grpc-status, grpc-message and grpc-status-details-bin; empty if absent. */
    const char *grpc_status, *grpc_message, *grpc_details;
};

/* Sets all of `answer` but its text, which is appended to `text`. */
void otlp_judge(const struct otlp_response *response, struct answer *answer, struct buffer *text);
