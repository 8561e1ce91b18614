/* A window's life: its log is begun, kept within its memory, and handed over. */
#include "agent/profile/window.h"

#include "agent/profile/window_state.h"
#include "support/clock.h"
#include "support/hash.h"

#include <stdlib.h>

enum {
    /* When only one part in so many of the limit is left: */
    SHRINK_ROWS_AT = 10,
    CUT_STACKS_AT = 24,
};

struct window *open_windows;

struct window *window_after(const struct window *window) {
    return window ? window->next : open_windows;
}

struct sample_log *window_log(struct window *window) {
    return window->log;
}

struct health *window_health(struct window *window, unsigned event) {
    return window->events[event].is_on ? &window->events[event].health : NULL;
}

int64_t window_utc(const struct window *window, int64_t steady_time) {
    return steady_time + window->utc_offset;
}

static bool add_event(struct window *window, struct sample_log *log, unsigned number) {
    const struct event_type *type = window->options->event_type(number);
    int64_t rate = window->options->events[number].rate;
    int id = sample_log_add_event(log, type->name, type->traits);
    if (id < 0)
        return false;
    sample_log_event_metadata(log, id)->unit = type->unit;
    sample_log_event_metadata(log, id)->interval = rate;
    struct window_event *event = &window->events[number];
    event->is_on = true;
    event->is_snapshot = type->traits & TRAIT_SNAPSHOT;
    event->id = (uint8_t)id;
    event->unit = type->unit == UNIT_INTERVALS ? rate : 1;
    return true;
}

/* The window keeps its old log and table if this fails; otherwise they are the caller's. */
static bool begin_log(struct window *window) {
    const struct options *options = window->options;
    struct sample_log *log =
        sample_log_create(options->times, (struct spelling){.threads = options->threads,
                                                            .lines = options->naming.lines,
                                                            .annotate = options->naming.annotate});
    struct stack_table *stacks = log ? stack_table_new(options, sample_log_stacks(log)) : NULL;
    bool is_whole = stacks != NULL;
    for (unsigned number = 0; is_whole && options->event_type(number); number++)
        is_whole = !options_record_event(options, number) || add_event(window, log, number);
    if (!is_whole) {
        stack_table_free(stacks);
        sample_log_destroy(log);
        return false;
    }
    window->log = log;
    window->stacks = stacks;
    window->lacks_thread_ids = false;
    for (size_t i = 0; i < EVENT_LIMIT; i++) {
        struct window_event *event = &window->events[i];
        event->health = (struct health){0};
        if (event->is_snapshot)
            open_stackless_row(window, event);
    }
    window_limit_memory(window, window->memory_limit);
    return true;
}

struct window *window_new(const struct options *options) {
    struct window *window = calloc(1, sizeof *window);
    if (!window)
        return NULL;
    window->options = options;
    window->memory_limit = options->memory_limit / 2;
    window->random = hash_word(clock_now(CLOCK_MONOTONIC));
    window->utc_offset = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_MONOTONIC);
    if (begin_log(window))
        return window;
    free(window);
    return NULL;
}

void window_free(struct window *window) {
    if (!window)
        return;
    requests_free(window->requests);
    stack_table_free(window->stacks);
    sample_log_destroy(window->log);
    buffer_free(&window->text);
    for (size_t i = 0; i < EVENT_LIMIT; i++)
        free(window->events[i].subjects);
    free(window);
}

void window_begin(struct window *window) {
    window->clock_step = 0;
    window->next = open_windows;
    open_windows = window;
}

void window_set_clock(struct window *window, int64_t utc_offset) {
    int64_t change = utc_offset - window->utc_offset;
    if (change >= SECOND || change <= -SECOND)
        window->clock_step += change;
    window->utc_offset = utc_offset;
}

static size_t memory_beside_log(const struct window *window) {
    size_t total =
        sizeof *window + stack_table_memory(window->stacks) + requests_memory(window->requests);
    for (size_t i = 0; i < EVENT_LIMIT; i++)
        total += window->events[i].subject_capacity * sizeof(struct open_row);
    return total;
}

size_t window_memory(const struct window *window) {
    return memory_beside_log(window) + sample_log_memory(window->log) +
           sample_log_writing_memory(window->log);
}

/* What is left, short of the last part in `kept`, if that is not 0. */
static size_t room_in(const struct window *window, size_t kept) {
    size_t limit = window->memory_limit - (kept ? window->memory_limit / kept : 0);
    return limit - smaller(limit, window_memory(window));
}

/* With the room to write it, a byte of the tree costs 2.5, and a byte of the rows 1.5. */
void window_limit_memory(struct window *window, size_t bytes) {
    window->memory_limit = bytes;
    size_t tree = profile_memory(sample_log_stacks(window->log));
    size_t largest_tree = bytes / 5 * 2;
    /* Stacks that have taken half of their room may be endless, and are not worth the names. */
    bool may_lose_names = tree < largest_tree / 2;
    while (room_in(window, SHRINK_ROWS_AT) == 0 && sample_log_shrink(window->log, may_lose_names))
        continue;
    window->limited_at = sample_log_memory(window->log);
    sample_log_limit_memory(window->log, window->limited_at + room_in(window, 0) / 3 * 2);
    stack_table_limit_memory(
        window->stacks,
        (struct stack_limits){.detail = largest_tree / 2,
                              .new_stacks = tree + room_in(window, CUT_STACKS_AT) / 5 * 2,
                              .cuts = largest_tree / 32,
                              .labels = largest_tree / 4});
}

static uint32_t carry_thread_over(struct window *window, const struct sample_log *old,
                                  uint32_t id) {
    if (!id)
        return 0;
    const struct log_thread *thread = &sample_log_tables(old).threads[id];
    const struct profile *texts = sample_log_stacks(old);
    return sample_log_intern_thread(window->log, profile_text(texts, thread->name),
                                    profile_text_size(texts, thread->name), thread->id,
                                    thread->is_virtual);
}

/* Many subjects share a stack. Without `new_nodes`, each is merely looked up again. */
static uint32_t carry_stack_over(struct window *window, const struct sample_log *old, uint32_t node,
                                 uint32_t *new_nodes) {
    uint32_t uncached = PROFILE_ROOT;
    uint32_t *new_node = new_nodes ? &new_nodes[node] : &uncached;
    if (*new_node == PROFILE_ROOT)
        *new_node = stack_table_copy(window->stacks, sample_log_stacks(old), node);
    return *new_node;
}

static void carry_rows_over(struct window *window, struct window_event *event,
                            const struct sample_log *old) {
    uint32_t *new_nodes = calloc(profile_node_count(sample_log_stacks(old)), sizeof *new_nodes);
    for (size_t number = 0; number < event->subject_capacity; number++) {
        struct open_row *open = &event->subjects[number];
        if (!has_row(open))
            continue;
        struct sample_row row = *sample_log_row(old, open->handle);
        row.time += window->clock_step;
        row.weight = 0;
        row.stack = carry_stack_over(window, old, row.stack, new_nodes);
        row.labels = carry_stack_over(window, old, row.labels, new_nodes);
        row.thread = carry_thread_over(window, old, row.thread);
        row.peer = carry_thread_over(window, old, row.peer);
        if (row.span)
            row.span = sample_log_intern_span(window->log, &sample_log_tables(old).spans[row.span]);
        uint32_t handle = sample_log_open_row(window->log, &row);
        open->handle = handle ? handle : NO_ROOM;
        follow_growth(window);
    }
    free(new_nodes);
}

struct sample_log *window_rotate(struct window *window) {
    struct sample_log *finished = window->log;
    struct stack_table *old_stacks = window->stacks;
    if (!begin_log(window))
        return NULL;
    stack_table_free(old_stacks);
    requests_move_to(window->requests, window->log);
    for (size_t i = 0; i < EVENT_LIMIT; i++) {
        if (window->events[i].subjects)
            carry_rows_over(window, &window->events[i], finished);
    }
    window->clock_step = 0;
    return finished;
}

struct sample_log *window_copy(struct window *window) {
    requests_complete(window->requests);
    return sample_log_copy(window->log);
}

struct sample_log *window_end(struct window *window) {
    requests_complete(window->requests);
    struct window **link = &open_windows;
    while (*link != window)
        link = &(*link)->next;
    *link = window->next;
    struct sample_log *log = window->log;
    window->log = NULL;
    return log;
}
