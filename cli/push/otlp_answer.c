#include "cli/push/otlp_answer.h"

#include "output/gzip_writer.h"
#include "output/protobuf.h"
#include "support/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum {
    RESPONSE_PARTIAL_SUCCESS = 1,
    PARTIAL_REJECTED = 1,
    PARTIAL_MESSAGE = 2,
    STATUS_MESSAGE = 2,
    STATUS_DETAIL = 3,
    ANY_TYPE = 1,
    ANY_VALUE = 2,
    RETRY_DELAY = 1,
    DURATION_SECONDS = 1,
    DURATION_NANOSECONDS = 2,
};

enum grpc_status {
    GRPC_OK = 0,
    GRPC_CANCELLED = 1,
    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_ABORTED = 10,
    GRPC_OUT_OF_RANGE = 11,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_UNAVAILABLE = 14,
    GRPC_DATA_LOSS = 15,
    GRPC_UNAUTHENTICATED = 16,
};

static struct byte_cursor cursor_on(const struct buffer *bytes) {
    return (struct byte_cursor){(const unsigned char *)bytes->data, bytes->size, false};
}

/* Zeros if there is none, or the bytes are no message. */
static struct protobuf_field find_field(struct byte_cursor message, unsigned number) {
    struct protobuf_field found = {0}, field;
    while (protobuf_read_field(&message, &field))
        if (field.number == number)
            found = field;
    return message.failed ? (struct protobuf_field){0} : found;
}

static struct byte_cursor find_bytes(struct byte_cursor message, unsigned number) {
    struct protobuf_field field = find_field(message, number);
    return field.has_bytes ? field.bytes : (struct byte_cursor){0};
}

static void append_message(struct buffer *text, struct byte_cursor message) {
    if (message.left > 0)
        buffer_printf(text, ": %.*s", (int)message.left, message.at);
}

/* What was rejected must not be sent again. With nothing rejected, a message is a warning. */
static void judge_success(struct byte_cursor body, struct answer *answer, struct buffer *text) {
    struct byte_cursor partial = find_bytes(body, RESPONSE_PARTIAL_SUCCESS);
    struct byte_cursor message = find_bytes(partial, PARTIAL_MESSAGE);
    uint64_t rejected = find_field(partial, PARTIAL_REJECTED).value;
    answer->verdict = VERDICT_ACCEPTED;
    answer->has_loss = rejected > 0;
    answer->has_warning = rejected > 0 || message.left > 0;
    if (rejected > 0)
        buffer_printf(text, "the server rejected %" PRIu64 " of its profiles", rejected);
    else
        buffer_append_text(text, "the server warns");
    append_message(text, message);
}

/* Only four statuses may be retried. Those that tell of a wrong setting say nothing of the window,
 * which therefore stays in the queue. */
static enum verdict verdict_of_http(long status, const char *body) {
    switch (status) {
    case 429:
    case 502:
    case 503:
    case 504:
        return VERDICT_BUSY;
    case 413:
        return VERDICT_TOO_LARGE;
    case 401:
    case 403:
    case 404:
    case 405:
    case 407:
    case 415:
        return VERDICT_MISTAKE;
    default:
        if (status < 400 || strcasestr(body, "HTTPS port") || strcasestr(body, "HTTPS server"))
            return VERDICT_MISTAKE;
        return strstr(body, "body too large") ? VERDICT_TOO_LARGE : VERDICT_REFUSED;
    }
}

static void judge_http(const struct otlp_response *response, struct answer *answer,
                       struct buffer *text) {
    const char *body = response->body->data ? response->body->data : "";
    bool is_success = response->status >= 200 && response->status < 300;
    if (is_success && !response->is_grpc && !strcasestr(body, "<html")) {
        judge_success(cursor_on(response->body), answer, text);
        return;
    }
    answer->verdict = verdict_of_http(response->status, body);
    buffer_printf(text, "HTTP %ld", response->status);
    struct byte_cursor message = find_bytes(cursor_on(response->body), STATUS_MESSAGE);
    if (is_success)
        buffer_append_text(text, ", but no OTLP answer; is this the collector's own address?");
    else if (message.left > 0)
        append_message(text, message);
    else if (*body && *body != '<')
        buffer_printf(text, ": %.*s", (int)strcspn(body, "\r\n"), body);
    if (response->status == 404)
        buffer_append_text(text, "; does the collector have a pipeline for profiles?");
}

static void decode_base64(const char *text, struct buffer *bytes) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t bits = 0, count = 0;
    for (const char *digit; *text && (digit = strchr(digits, *text)); text++) {
        bits = bits << 6 | (uint32_t)(digit - digits);
        if ((count += 6) >= 8)
            buffer_append_byte(bytes, (unsigned char)(bits >> (count -= 8)));
    }
}

/* Whether the details hold a RetryInfo. */
static bool read_retry_delay(const char *details, int64_t *delay) {
    static const char type[] = "google.rpc.RetryInfo";
    struct buffer bytes = {0};
    decode_base64(details, &bytes);
    bool is_found = false;
    struct protobuf_field field;
    for (struct byte_cursor status = cursor_on(&bytes); protobuf_read_field(&status, &field);) {
        struct byte_cursor name = find_bytes(field.bytes, ANY_TYPE);
        if (field.number != STATUS_DETAIL || name.left == 0 ||
            !memmem(name.at, name.left, type, strlen(type)))
            continue;
        struct byte_cursor time = find_bytes(find_bytes(field.bytes, ANY_VALUE), RETRY_DELAY);
        *delay = (int64_t)(smaller(find_field(time, DURATION_SECONDS).value, LONGEST_RETRY_AFTER) *
                               SECOND +
                           smaller(find_field(time, DURATION_NANOSECONDS).value, SECOND));
        is_found = true;
    }
    buffer_free(&bytes);
    return is_found;
}

static enum verdict verdict_of_grpc(long status, const char *message, bool invites_retry) {
    switch (status) {
    case GRPC_CANCELLED:
    case GRPC_DEADLINE_EXCEEDED:
    case GRPC_ABORTED:
    case GRPC_OUT_OF_RANGE:
    case GRPC_UNAVAILABLE:
    case GRPC_DATA_LOSS:
        return VERDICT_BUSY;
    case GRPC_RESOURCE_EXHAUSTED:
        if (invites_retry)
            return VERDICT_BUSY;
        return strstr(message, "larger than max") ? VERDICT_TOO_LARGE : VERDICT_REFUSED;
    case GRPC_PERMISSION_DENIED:
    case GRPC_UNIMPLEMENTED:
    case GRPC_UNAUTHENTICATED:
        return VERDICT_MISTAKE;
    default:
        return VERDICT_REFUSED;
    }
}

/* A server may answer with the compression of the request. */
static void judge_grpc_success(const struct buffer *body, struct answer *answer,
                               struct buffer *text) {
    struct byte_cursor message = cursor_on(body);
    const unsigned char *prefix = byte_cursor_take(&message, GRPC_PREFIX_SIZE);
    unsigned char unpacked[4096];
    if (prefix && prefix[0]) {
        z_stream stream = {.next_in = (Bytef *)message.at,
                           .avail_in = (uInt)message.left,
                           .next_out = unpacked,
                           .avail_out = sizeof unpacked};
        bool is_whole = inflateInit2(&stream, GZIP_WINDOW_BITS) == Z_OK &&
                        inflate(&stream, Z_FINISH) == Z_STREAM_END;
        inflateEnd(&stream);
        message = (struct byte_cursor){unpacked, stream.total_out, false};
        if (!is_whole) {
            *answer = (struct answer){.verdict = VERDICT_ACCEPTED, .has_warning = true};
            buffer_append_text(text, "the server's answer cannot be unpacked");
            return;
        }
    }
    judge_success(message, answer, text);
}

void otlp_judge(const struct otlp_response *response, struct answer *answer, struct buffer *text) {
    char *end;
    long status = strtol(response->grpc_status, &end, 10);
    if (!response->is_grpc || end == response->grpc_status) {
        judge_http(response, answer, text);
    } else if (status == GRPC_OK) {
        judge_grpc_success(response->body, answer, text);
    } else {
        bool invites_retry = read_retry_delay(response->grpc_details, &answer->retry_after);
        answer->verdict = verdict_of_grpc(status, response->grpc_message, invites_retry);
        buffer_printf(text, "gRPC status %ld: %s", status, response->grpc_message);
    }
}
