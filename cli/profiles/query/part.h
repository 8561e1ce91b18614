/* What a query takes from one log: the rows that it selected, and all that is needed to make sense
 * of them. Every id in a row is one of that log's. */
#pragma once

#include "cli/profiles/query/time_range.h"
#include "output/samples/sample_log.h"

enum {
    /* Beside a log's own flags: in a listing, the rest of a wait that was too long to follow. */
    ROW_RESUMED = 128
};

struct part_event {
    struct metadata metadata; /* with the log's, and with its times and counts cut to the range */
    unsigned traits;
    bool is_taken;
    uint64_t unfiltered; /* its weight in the time range */
};

struct part {
    const char *name; /* of the input */
    struct sample_log *log;
    struct log_tables tables;
    const struct profile *stacks;
    struct spelling spelling; /* the recording's and the user's together */

    /* In no order. A weight is the row's share of the range; time and duration are not cut. */
    struct sample_row *rows;
    size_t row_count;
    struct part_event *events;      /* by id */
    const struct part_event *event; /* the first that is taken, and in a sum the only one */
    struct time_range window;       /* what the log covers; zero if unknown */
    struct time_range range;        /* what was asked for */
    /* By span id, each one's request, even if it ended in a later window; `id` is 0 if its end is
     * not in the input. NULL unless the query asked for requests. */
    struct log_request *requests;
    int64_t horizon; /* later parts cover nothing before this */
    unsigned references;
};

/* Owns `log` from now on, and has no rows yet. NULL without memory. */
struct part *part_create(struct sample_log *log, const char *name, struct spelling asked);
/* For a visitor that needs the part for longer than its visit, but not past the query's end. */
struct part *part_retain(struct part *part);
void part_release(struct part *part);

/* Makes the rows of the events that are taken. Some may have no weight. False without memory. */
bool part_cut(struct part *part, struct time_range range);
/* Turns an event's intervals into nanoseconds. False if they do not fit. */
bool part_convert_to_time(struct part *part, unsigned event);

/* NULL if the row has no span, or its request is unknown. */
const struct log_request *part_request(const struct part *part, const struct sample_row *row);
/* Empty if the row has no thread, or that has no name. */
const char *part_thread_name(const struct part *part, const struct sample_row *row);

static inline struct time_range times_of(const struct metadata *metadata) {
    return (struct time_range){metadata->start, metadata->end};
}

/* A wait of which this window saw only a piece. */
static inline bool row_crosses(const struct sample_row *row, struct time_range window) {
    return !(row->flags & ROW_JOINED) &&
           (row->flags & ROW_CONTINUES || (row->duration > 0 && row->time < window.start));
}

/* The row's weight in the range. That of a wait is spread over what its window saw of it. */
uint64_t row_share(const struct sample_row *row, struct time_range window, struct time_range range);
