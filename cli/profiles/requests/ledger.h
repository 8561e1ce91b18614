/* The sums that `why` keeps. Requests' time goes into a tree:
 *
 *   name > activity > method > ... > method > call > inner [> holder > method ... > call > inner]
 *
 * and each node has a cell for each band of durations, with what such requests spent at or under
 * it.
 */
#pragma once

#include "cli/profiles/requests/census.h"
#include "cli/profiles/requests/steps.h"

/* Every path has a call and an inner, which may have no name. */
enum role {
    ROLE_NAME,
    ROLE_ACTIVITY, /* named by its subject */
    ROLE_METHOD,
    ROLE_CALL,
    ROLE_INNER,
    ROLE_HOLDER, /* named by its threads' pool */
};

enum {
    TRACE_BAND = 1 << 20 /* holds the requests of the trace that was asked for */
};

struct amount {
    double time;
    double queued; /* beside `time`, for a running node: what it waited for a processor */
    double samples;
    double variance; /* of `time`, from sampling */
};

struct cell {
    uint32_t node; /* 0 in a free slot */
    uint32_t band; /* the first of its buckets */
    struct amount amount;
    uint64_t requests;
    double most;           /* that any one of them spent */
    struct trace_id trace; /* of that one */
};

struct ledger_node {
    struct amount open; /* of the request that is being entered */
    uint32_t example;   /* a node of `stacks` */
    int64_t example_duration;
};

struct claim;

/* Zero-initialised is not valid, but can be freed. */
struct ledger {
    struct profile *tree;
    struct profile *stacks;
    struct ledger_node *nodes;
    size_t node_capacity;
    struct cell *cells;
    size_t cell_count, cell_capacity;
    uint32_t pivot; /* a bucket at which a band always starts */
    unsigned shift; /* a band is 2 to this many buckets */
    bool is_tree_full;

    struct claim *claims; /* of requests that may have more in later parts */
    size_t claim_count, claim_capacity;
    uint32_t *touched;
    size_t touched_capacity;
    bool has_failed;
};

/* Enters the steps of one part. */
struct ledger_page {
    struct ledger *ledger;
    const struct part *part;
    const struct sites *sites;
    const struct step_reader *reader;
    struct speller *speller;
    uint32_t *texts; /* the tree's for each of the part's, plus 1 */
};

bool ledger_init(struct ledger *ledger, uint32_t pivot);
void ledger_free(struct ledger *ledger);

/* Give it the first four members. Closing says whether the ledger has had the memory so far. */
void ledger_open_page(struct ledger_page *page);
bool ledger_close_page(struct ledger_page *page);
/* Returns the step's node, and in `holder` that of the lock's holder that had the most of it. With
 * no request, it counts nothing. */
uint32_t ledger_enter(struct ledger_page *page, const struct log_request *request, bool is_traced,
                      const struct step *step, uint32_t *holder);
/* Moves the requests that ended before `time` into the cells. False without memory. */
bool ledger_settle(struct ledger *ledger, int64_t time);

uint32_t ledger_band(const struct ledger *ledger, uint32_t bucket);
/* NULL if there is none. */
const struct cell *ledger_find_cell(const struct ledger *ledger, uint32_t node, uint32_t band);
enum role ledger_role(const struct ledger *ledger, uint32_t node);
/* The id of its name among the tree's texts. */
uint32_t ledger_text(const struct ledger *ledger, uint32_t node);
/* What the path to `node` says, from its last activity or holder on. */
struct whereabouts ledger_whereabouts(const struct ledger *ledger, uint32_t node);
/* The pool's name of the holder on the path to `node`; NULL if there is none. */
const char *ledger_holder_thread(const struct ledger *ledger, uint32_t node);

void amount_add(struct amount *sum, struct amount amount);
