/* What the options, the help and the files know of an event. Each source describes its own. */
#pragma once

#include "output/metadata.h"

enum {
    EVENT_LIMIT = 16
};

enum event_selection {
    SELECT_ON_REQUEST,   /* by an option of its name, or by `event=` */
    SELECT_BY_DEFAULT,   /* unless `event=` names others */
    SELECT_WITH_PARTNER, /* whenever its partner is, or always if it has none */
};

enum rate_kind {
    RATE_NONE, /* it has its partner's */
    RATE_TIME,
    RATE_SIZE,
    RATE_COUNT,
};

struct event_type {
    const char *name;
    const char *const *aliases; /* other profilers' names, ending with NULL; or NULL */
    const char *help;           /* for its option, if it has one */
    enum event_selection selection;
    const char *partner; /* an event that comes before it in the table, and that it needs */
    enum count_unit unit;
    unsigned traits;         /* enum event_trait */
    bool adds_kernel_frames; /* to other events' samples, and has none of its own */
    enum rate_kind rate_kind;
    int64_t default_rate;
    int64_t least_rate;
};

/* Events are numbered from 0. NULL past the last. */
typedef const struct event_type *event_table(unsigned event);

/* What is asked of one event. The lower the rate, the more is sampled. */
struct event_choice {
    bool is_on;
    int64_t rate;
};
