/* What window.c, which keeps a window, shares with window_rows.c, which fills it. For the drain
 * thread. */
#pragma once

#include "agent/profile/requests.h"
#include "agent/profile/stack_table.h"
#include "agent/profile/window.h"

/* In place of a row's handle. */
#define FILTERED_OUT UINT32_MAX
#define NO_ROOM (UINT32_MAX - 1)

struct open_row {
    uint32_t handle; /* 0 if the subject has none */
    uint32_t generation;
};

struct window_event {
    bool is_on;
    bool is_snapshot;
    uint8_t id;    /* in the log */
    uint64_t unit; /* of a sample's weight, in one count */
    struct health health;
    struct open_row *subjects;
    size_t subject_capacity;
    /* A snapshot's subjects without a stack share one row. */
    uint32_t stackless_row;
    uint64_t stackless_weight;
};

struct window {
    struct window *next;
    const struct options *options;
    struct sample_log *log;
    struct stack_table *stacks;
    struct requests *requests; /* NULL until the first span */
    struct window_event events[EVENT_LIMIT];
    struct buffer text;
    size_t memory_limit;
    size_t limited_at; /* the log's memory when its parts last got their limits */
    int64_t utc_offset;
    int64_t clock_step; /* since the open rows were dated */
    uint64_t random;
    bool lacks_thread_ids;
};

extern struct window *open_windows;

static inline bool has_row(const struct open_row *open) {
    return open->handle && open->handle < NO_ROOM;
}

/* What one part of the log has taken is no longer there for the others. */
static inline void follow_growth(struct window *window) {
    if (UNLIKELY(sample_log_memory(window->log) != window->limited_at))
        window_limit_memory(window, window->memory_limit);
}

void open_stackless_row(struct window *window, struct window_event *event);
