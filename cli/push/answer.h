/* What became of a request, and so what to do next. */
#pragma once

#include "support/common.h"

enum verdict {
    VERDICT_ACCEPTED,
    VERDICT_TOO_LARGE, /* send it in smaller parts */
    VERDICT_REFUSED,   /* this window will never be taken */
    VERDICT_FAILED,    /* try again; this window may be the cause, so let others pass */
    VERDICT_BUSY,      /* try again; no window would do better */
    VERDICT_MISTAKE,   /* no window will be taken until someone changes a setting */
};

struct answer {
    enum verdict verdict;
    int64_t retry_after; /* what the server asked for, or 0 */
    char text[1024];     /* for the user; holds no credentials */
};

enum verdict verdict_of_response(long status, const char *body);
