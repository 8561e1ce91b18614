/* Finds where slow requests spent the time that typical ones did not. It takes the parts of a query
 * one by one, keeps sums for each name, duration and call path, and draws the line between slow and
 * typical only at the end, when the histogram is whole. docs/why.md has the reasoning. */
#pragma once

#include "cli/profiles/query/part.h"
#include "cli/profiles/query/selection.h"

/* What a thread of a request was doing. */
enum activity {
    ACTIVITY_RUNNING,
    ACTIVITY_PROCESSOR, /* waiting for one */
    ACTIVITY_PAUSE,
    ACTIVITY_LOCK,
    ACTIVITY_POOL, /* waiting for a pool's resource */
    ACTIVITY_SLEEP,
    ACTIVITY_IO,
    ACTIVITY_JOIN, /* waiting for another thread's result */
    ACTIVITY_WAIT, /* parked or waiting, for anything else */
    ACTIVITY_COUNT
};

enum {
    EXAMPLE_TRACES = 3
};

/* Each text is empty where it does not apply, or where no single one has most of the time. */
struct whereabouts {
    enum activity activity;
    const char *subject; /* the pause's cause, the lock's class, or the pool's method */
    const char *method;  /* the application's own */
    const char *caller;  /* the application's method above that */
    const char *call;    /* what `method` called in a library or the JDK */
    const char *inner;   /* the method under `call` that had the time */
    uint32_t stack;      /* an example, as a node of the findings' `stacks` */
};

/* All times are nanoseconds. */
struct cause {
    struct whereabouts where;
    int64_t extra;     /* the mean in slow requests less that in typical ones */
    int64_t margin;    /* two standard deviations of `extra`, from sampling */
    int64_t queued;    /* of `extra` while running, what was a wait for a processor */
    int64_t typical;   /* the mean in typical requests */
    int64_t each;      /* the extra time in each of the slow requests that had it */
    uint64_t requests; /* those */
    uint64_t samples;
    struct trace_id traces[EXAMPLE_TRACES]; /* zeros follow the last */
    const char *holder_thread;              /* of a lock, as a pool's name; NULL if unknown */
    struct whereabouts holder;              /* its `stack` is 0 if only the thread is known */
};

struct request_group {
    uint64_t count;
    int64_t from, to; /* a request is in it if from <= its duration < to */
    int64_t mean;
    uint64_t samples;
};

enum verdict {
    VERDICT_EXPLAINED,
    VERDICT_ORDINARY, /* nothing stands out */
    VERDICT_TOO_FEW_SAMPLES,
    VERDICT_UNSEEN, /* no thread was seen at work for most of the extra time */
    VERDICT_NONE_SLOW,
};

/* For the requests of one name. The extra time is the sum of the causes', of the ordinary ones', of
 * `unseen` and of `scattered`. */
struct answer {
    const char *name;
    uint64_t count;
    struct request_group slow, typical;
    enum verdict verdict;
    struct cause *causes; /* largest first; then those that are only ordinary variation */
    size_t cause_count, ordinary_count;
    int64_t unseen;    /* in no sample; 0 if sampling alone could explain the difference */
    int64_t scattered; /* can be negative */
};

/* A stretch of one thread's time in the trace that was asked for. */
struct scene {
    int64_t start, length;
    uint64_t samples;
    const char *thread;
    struct whereabouts where;
    const char *holder_thread;
    struct whereabouts holder;
};

struct why_findings {
    struct answer *answers; /* the most telling first */
    size_t answer_count;
    struct scene *scenes; /* in order of time */
    size_t scene_count;
    int64_t trace_start; /* of its first request, or else its first scene */
    const struct profile *stacks;
    struct time_range covered;
    int64_t wall_interval; /* the longest; 0 without `wall` */
    bool lacks_wall;       /* in some part that has requests */
    bool has_locks;
    bool is_estimate; /* the groups' sizes are, as a window was cut */
    bool is_coarse;   /* detail was given up to bound the memory */
};

struct why;

/* With the selection's `slower_than` or `trace`, those requests are the slow ones, and otherwise
 * each name's slowest 1%. The query must then run with both cleared, to bring typical requests too.
 * Reads --span and --app from the selection's arguments. NULL without memory. */
struct why *why_create(const struct selection *selection);
void why_destroy(struct why *why);

/* A visitor for a QUERY_COPY with `wants_requests`. It leaves the part's rows as they are. */
bool why_add(void *why, struct part *part, struct error *error);
/* Call it once. The findings live as long as `why`. NULL without memory. */
const struct why_findings *why_conclude(struct why *why);
