/* The one way in which commands read profiles:
 *
 *   operands -> inputs -> logs, one at a time -> cut to the range -> filtered -> visitor
 *
 * A query holds only a few logs at once, however many it reads. It counts each window once, in the
 * fullest form that is there, and itself reports what it could not read or had to leave out. */
#pragma once

#include "cli/profiles/query/part.h"
#include "cli/profiles/query/selection.h"
#include "cli/profiles/query/totals.h"
#include "output/reader.h"

enum query_mode {
    /* One event, in one unit. Of a snapshot event, only each process's last snapshot. */
    QUERY_SUM,
    /* The chosen event, or else all that happen in time, each in its own unit. Parts come in order
     * of their start, and a wait that spans windows is one row. */
    QUERY_LIST,
    /* The chosen event, or else all, each in its own unit, and every window as it is. */
    QUERY_COPY,
};

struct query_visitor {
    /* May change the part's rows. An error ends the query, and need not name the input. */
    bool (*visit)(void *context, struct part *part, struct error *error);
    /* For a sum: multiplies all weights so far, as their unit has changed. A factor of 0 forgets
     * them, as the default event has turned up after another. False without memory. */
    bool (*scale)(void *context, uint64_t factor);
    /* Optional: sees every snapshot in the range, in its own unit. False without memory. */
    bool (*see_snapshot)(void *context, const struct part *part);
    /* Optional: true ends the query early. */
    bool (*has_enough)(void *context);
    /* Optional: the last call, after which no part may be held. */
    void (*finish)(void *context);
    void *context;
};

struct query {
    enum query_mode mode;
    const struct selection *selection;
    char *const *operands;
    int operand_count;
    const char *output;  /* what the command will write; may be NULL */
    bool wants_requests; /* fills each part's `requests`, as NEED_SPANS also does */
    enum diff_side side; /* for a file with two counts */
    struct query_visitor visitor;
};

enum query_result {
    QUERY_WHOLE,
    QUERY_PARTIAL, /* some input was damaged or cannot answer; the command goes on, then fails */
    QUERY_FAILED,
};

/* Of the totals, a listing or a copy fills only `parts`. */
enum query_result query_run(const struct query *query, struct totals *totals);
