/* One window of one process with every sample kept: a table of stacks, and a log with a row for
 * each sample. Collapsed text, pprof, `top` and the page are each a filter and a fold over it. A
 * file without times is the same thing with one row for each stack. Not signal-safe, and for one
 * thread at a time. Times are nanoseconds since 1970, and are stored to the microsecond. */
#pragma once

#include "output/profile.h"
#include "output/samples/duration_buckets.h"
#include "output/samples/thread_state.h"

struct sample_log;

enum row_flag {
    ROW_JOINED = 1,    /* the sum of samples from `time` to `time + duration`; no single wait */
    ROW_CONTINUES = 2, /* the wait outlasted the log, and has a row with this `time` in the next */
    ROW_PINNED = 4,    /* a virtual thread that could not leave its carrier */
};

/* Every id is 0 for none. A wait's `time` is its start, which can be before the window's; its
 * `weight` is only what this window saw of it. */
struct sample_row {
    int64_t time;
    int64_t duration; /* of a wait or a pause; 0 for an instant, or a wait seen only once */
    uint64_t weight;  /* in the event's unit, so that a collapsed count is a plain sum */
    uint32_t stack;   /* a node of the stack table */
    uint32_t labels;  /* also a node there: a path of KIND_LABEL frames */
    uint32_t thread;
    uint32_t peer; /* the thread that held the lock; in a holder's row, one that waited */
    uint32_t span;
    uint8_t event; /* from 0 */
    uint8_t state;
    uint8_t flags;
};

/* A thread as it was named at the time: one that is renamed gets another id. */
struct log_thread {
    uint64_t id;   /* the kernel's, or Java's for a virtual thread; 0 if unknown */
    uint32_t name; /* a text of the stack table */
    bool is_virtual;
};

struct trace_id {
    uint64_t high, low;
};

struct log_span {
    struct trace_id trace;
    uint64_t id;
    uint64_t request; /* the id of its local root span */
};

/* A local root span that has ended. Its samples may be in earlier windows. One that ended before
 * the log began is there only for its rows' sake, and was counted in an earlier log. */
struct log_request {
    struct trace_id trace;
    uint64_t id;
    int64_t start;
    int64_t duration;
    uint32_t name; /* a text */
};

/* How many requests of a name, sampled or not, ended with a duration in one bucket. */
struct log_duration_count {
    uint32_t name; /* a text */
    uint32_t bucket;
    uint64_t count;
    int64_t total_duration;
};

/* The process over about a second that ends at `time`. -1 where unknown. */
struct process_reading {
    int64_t time;
    int64_t span;      /* since the reading before */
    int64_t cpu_time;  /* used in that span */
    int64_t throttled; /* time in it for which the cgroup was held back */
    int64_t resident;  /* bytes */
    int64_t heap_used;
};

enum event_trait {
    TRAIT_SNAPSHOT = 1,    /* its rows are what is there at the log's end: never sum two logs' */
    TRAIT_DETAIL_ONLY = 2, /* it gets no collapsed file of its own, as `pause` does not */
    TRAIT_STATE_LEAF = 4,  /* its stacks are spelled with the state as their leaf */
};

enum {
    LOG_MOST_EVENTS = 32,
    LOG_MOST_ROWS = 1 << 23, /* more are thinned, whatever the memory limit */
};

struct log_event {
    /* Its name, unit, interval and health. What the events share is in the log's own metadata. */
    struct metadata metadata;
    unsigned traits;
};

/* How stacks become frames' names. */
struct spelling {
    bool threads;  /* [name tid=123] at the root */
    bool lines;    /* :840 */
    bool annotate; /* _[j], _[k] */
    bool no_native;
};

/* The tables as they stand, indexed by id; good until the log next changes. The rows are in no
 * order, and leave out the open ones. The counts of threads and spans include the id 0. */
struct log_tables {
    const struct log_event *events;
    const struct sample_row *rows;
    const struct log_thread *threads;
    const struct log_span *spans;
    const struct log_request *requests;
    const struct log_duration_count *duration_counts;
    const struct process_reading *readings;
    size_t event_count, row_count, thread_count, span_count, request_count, duration_count_count,
        reading_count;
    const struct sample_row *open_rows; /* by handle; one that is not in use has no weight */
    size_t open_row_count;
    uint64_t thinnings;       /* how often rows were rewritten; otherwise they are only added to */
    bool has_times;           /* otherwise every row is a sum, and its time is 0 */
    struct spelling spelling; /* what the recording's options asked of its collapsed files */
};

/* Without times, rows that differ in nothing but time and weight are one. NULL without memory. */
struct sample_log *sample_log_create(bool has_times, struct spelling spelling);
void sample_log_destroy(struct sample_log *log);
struct log_tables sample_log_tables(const struct sample_log *log);
/* The stack table: a profile without counts, whose metadata is the log's. A frame's name has no
 * line and no annotation, as those are in its fields. An allocated or locked class is the leaf. */
struct profile *sample_log_stacks(const struct sample_log *log);

/* Returns the event's id, or -1 without memory. */
int sample_log_add_event(struct sample_log *log, const char *name, unsigned traits);
/* -1 if the log has no such event. */
int sample_log_find_event(const struct sample_log *log, const char *name);
struct metadata *sample_log_event_metadata(struct sample_log *log, unsigned event);
/* Both find or add, and give 0 without room. The name is any bytes, as for profile_intern(). */
uint32_t sample_log_intern_thread(struct sample_log *log, const char *name, size_t name_size,
                                  uint64_t id, bool is_virtual);
uint32_t sample_log_intern_span(struct sample_log *log, const struct log_span *span);

/* No weight is ever lost: without room the log thins, by joining rows, and its metadata says so. */
void sample_log_add(struct sample_log *log, const struct sample_row *row);
/* These three say whether there was room. */
bool sample_log_add_request(struct sample_log *log, const struct log_request *request);
bool sample_log_count_durations(struct sample_log *log, const struct log_duration_count *count);
bool sample_log_add_reading(struct sample_log *log, const struct process_reading *reading);

/* An open row can still change: a wait in progress, or an object that may yet be freed. Checkpoints
 * include it as it stands. Opening gives a small handle, which is reused after closing, or 0
 * without room. A row that is closed with no weight leaves no trace. */
uint32_t sample_log_open_row(struct sample_log *log, const struct sample_row *row);
const struct sample_row *sample_log_row(const struct sample_log *log, uint32_t handle);
void sample_log_update_row(struct sample_log *log, uint32_t handle, const struct sample_row *row);
void sample_log_close_row(struct sample_log *log, uint32_t handle);
/* Closes every open row, with ROW_CONTINUES unless its event is a snapshot. */
void sample_log_close_rows(struct sample_log *log);
/* An open row as closing them all would leave it. */
struct sample_row sample_log_row_at_end(const struct sample_log *log, uint32_t handle);
/* With its open rows closed. NULL without memory. */
struct sample_log *sample_log_copy(const struct sample_log *log);

/* Bytes allocated, the stack table's included. Takes constant time. */
size_t sample_log_memory(const struct sample_log *log);
/* The log then thins rather than grow past `bytes`; what the stack table takes counts, but is for
 * its owner to limit. It may be changed at any time, and 0, the default, is no limit. */
void sample_log_limit_memory(struct sample_log *log, size_t bytes);
/* Frees a quarter of the rows' memory, if it can. That costs times and other details, and at worst
 * the threads and labels that the collapsed files show. */
bool sample_log_shrink(struct sample_log *log, bool may_lose_names);
/* An estimate of what writing it takes, in any format, on top of its own memory. */
size_t sample_log_writing_memory(const struct sample_log *log);
/* How large a fold may become before it stops telling threads and labels apart; 0 for no limit. */
size_t sample_log_fold_limit(const struct sample_log *log);
