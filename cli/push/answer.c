#include "cli/push/answer.h"

#include <string.h>

static bool names_a_size_limit(const char *body) {
    return strstr(body, "max_profile_size_byte") ||
           strstr(body, "max_profile_stacktrace_samples") ||
           strstr(body, "exceeds maximum allowed size");
}

/* Pyroscope also answers 422 when its own storage fails. Only the text tells the two apart. */
static bool is_storage_failure(const char *body) {
    return strstr(body, "pushing IngestInput") && !strstr(body, "invalid_argument") &&
           !strstr(body, "InvalidArgument");
}

enum verdict verdict_of_response(long status, const char *body) {
    if (status >= 200 && status < 300) /* A login page is no receipt. */
        return strcasestr(body, "<html") ? VERDICT_MISTAKE : VERDICT_ACCEPTED;
    switch (status) {
    case 400:
    case 422:
        if (names_a_size_limit(body))
            return VERDICT_TOO_LARGE;
        if (strcasestr(body, "HTTPS port") || strcasestr(body, "HTTPS server"))
            return VERDICT_MISTAKE;
        return is_storage_failure(body) ? VERDICT_FAILED : VERDICT_REFUSED;
    case 409:
        return VERDICT_REFUSED;
    case 413:
        return VERDICT_TOO_LARGE;
    case 408:
    case 425:
    case 429:
    case 499:
        return VERDICT_BUSY;
    case 500:
        return VERDICT_FAILED;
    default:
        return status > 500 ? VERDICT_BUSY : VERDICT_MISTAKE;
    }
}
