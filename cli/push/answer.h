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

enum {
    LONGEST_RETRY_AFTER = 300 /* seconds */
};

struct answer {
    enum verdict verdict;
    int64_t retry_after; /* what the server asked for, or 0 */
    bool was_cut_short;  /* a smaller request may do better */
    bool has_warning;    /* it is accepted, but the text should be shown */
    bool has_loss;       /* it is accepted, but not all of it */
    char text[1024];     /* for the user; holds no credentials */
};

/* For Pyroscope's /ingest. */
enum verdict verdict_of_response(long status, const char *body);
