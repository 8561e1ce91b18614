/* Turns what sources observe into rows of every open window, and keeps the open rows up to date. */
#include "agent/base/notices.h"
#include "agent/profile/window_state.h"
#include "output/samples/fold.h"
#include "support/clock.h"
#include "support/hash.h"
#include "support/utf8.h"

enum {
    MEMORY_PER_THREAD = 256
};

static struct window *window_of_event(const struct window *after, unsigned event) {
    struct window *window = after ? after->next : open_windows;
    while (window && !window->events[event].is_on)
        window = window->next;
    return window;
}

/* Rounds at random. Carrying the remainder over instead would favour one of two threads that
 * take turns. */
static uint64_t to_count(struct window *window, const struct window_event *event, uint64_t weight) {
    if (weight == event->unit)
        return 1;
    return (weight + hash_draw(&window->random) % event->unit) / event->unit;
}

static struct sample_row marker_row(struct window *window, const struct window_event *event,
                                    const char *marker, uint64_t weight) {
    const struct observation observation = {.sample = &(struct sample){0}, .sole_frame = marker};
    return (struct sample_row){.time = window_utc(window, clock_now(CLOCK_MONOTONIC)),
                               .weight = to_count(window, event, weight),
                               .stack = stack_table_add(window->stacks, &observation).node,
                               .event = event->id};
}

static void add_under_marker(struct window *window, const struct window_event *event,
                             const char *marker, uint64_t weight) {
    struct sample_row row = marker_row(window, event, marker, weight);
    if (row.weight)
        sample_log_add(window->log, &row);
}

void open_stackless_row(struct window *window, struct window_event *event) {
    struct sample_row row = marker_row(window, event, DROPPED_FRAME, 0);
    event->stackless_row = sample_log_open_row(window->log, &row);
}

static struct buffer *empty_text(struct window *window) {
    if (window->text.failed)
        buffer_free(&window->text);
    buffer_truncate(&window->text, 0);
    return &window->text;
}

/* There can be a virtual thread for each request, and the log never thins its threads. */
static uint64_t virtual_thread_id(struct window *window, const struct stack *stack) {
    if (!window->options->times || window->lacks_thread_ids)
        return 0;
    if (sample_log_tables(window->log).thread_count > window->memory_limit / MEMORY_PER_THREAD) {
        window->lacks_thread_ids = true;
        notice_raise("thread_ids", LOG_LEVEL_INFO,
                     "memlimit left no room for the ids of more virtual threads; raise it, or "
                     "shorten loop");
        notice_withdraw("thread_ids");
    }
    return stack->virtual_thread_id;
}

static uint32_t thread_of(struct window *window, const struct observation *observation) {
    const char *virtual_thread = observation->stack.virtual_thread;
    const char *name = virtual_thread ? virtual_thread : observation->texts[TEXT_THREAD_NAME];
    if (!(window->options->times || window->options->threads) ||
        !(virtual_thread || observation->sample->tid))
        return 0;
    struct buffer *text = empty_text(window);
    if (name)
        utf8_append_new_name(text, name, strlen(name));
    uint64_t id = virtual_thread ? virtual_thread_id(window, &observation->stack)
                                 : (uint64_t)observation->sample->tid;
    return sample_log_intern_thread(window->log, text->data, text->size, id,
                                    virtual_thread != NULL);
}

/* Sums have no use for spans. */
static bool keeps_requests(struct window *window) {
    if (!window->requests && window->options->times &&
        !(window->requests = requests_new(window->log)))
        notice_raise("requests", LOG_LEVEL_WARN, "out of memory, so requests are left out");
    return window->requests != NULL;
}

/* The patterns also see the frames that a row's thread and state are spelled as. */
static bool passes_filters(struct window *window, const struct sample_row *row, unsigned matches) {
    const struct options *options = window->options;
    if (LIKELY(!options->include.count && !options->exclude.count))
        return true;
    if (options->threads && row->thread) {
        spell_thread_name(empty_text(window), sample_log_stacks(window->log),
                          &sample_log_tables(window->log).threads[row->thread]);
        matches |= filter_match_of(options, &window->text);
    }
    const char *words[MOST_STATE_WORDS];
    for (size_t i = spell_state_words(row, words); i > 0; i--) {
        buffer_printf(empty_text(window), "[%s]", words[i - 1]);
        matches |= filter_match_of(options, &window->text);
    }
    return (matches & MATCHES_INCLUDE || !options->include.count) && !(matches & MATCHES_EXCLUDE);
}

/* False if `include` or `exclude` drops it. */
static bool make_row(struct window *window, struct window_event *event,
                     const struct observation *observation, struct sample_row *row) {
    const struct sample *sample = observation->sample;
    struct placed_stack stack = stack_table_add(window->stacks, observation);
    struct placed_stack labels = stack_table_add_labels(window->stacks, observation);
    row->time = window_utc(window, sample->time);
    /* When a thread entered its state is known only to within the interval, and the microseconds
     * would be most of an idle JVM's file. */
    if (sample->state != THREAD_STATE_NONE && event->unit >= 10 * MILLISECOND)
        row->time -= row->time % MILLISECOND;
    row->duration = sample->duration;
    row->stack = stack.node;
    row->labels = labels.node;
    row->thread = thread_of(window, observation);
    row->event = event->id;
    row->state = sample->state;
    row->flags = sample->row_flags;
    if (!observation->sole_frame && !observation->is_unfiltered &&
        !passes_filters(window, row, stack.matches | labels.matches))
        return false;
    if (sample->span.id && keeps_requests(window))
        row->span = requests_add_span(window->requests, &sample->span);
    health_count_sample(&event->health, observation->sole_frame ? NULL : &observation->stack,
                        stack.is_cut || labels.is_cut);
    return true;
}

/* The numbers of virtual threads wrap around to the first places. */
static uint32_t place_of(struct subject subject) {
    return subject.number + VIRTUAL_SUBJECTS;
}

static void set_weight(struct window *window, uint32_t handle, uint64_t weight) {
    struct sample_row row = *sample_log_row(window->log, handle);
    row.weight = weight;
    sample_log_update_row(window->log, handle, &row);
}

static void close_row(struct window *window, const struct window_event *event,
                      struct open_row *open) {
    if (has_row(open)) {
        if (event->is_snapshot)
            set_weight(window, open->handle, 0);
        sample_log_close_row(window->log, open->handle);
    }
    open->handle = 0;
}

/* A first sample falls anywhere in the time that it stands for, so on average in the middle. */
static void extend_row(struct window *window, const struct window_event *event, uint32_t handle,
                       int64_t time) {
    struct sample_row row = *sample_log_row(window->log, handle);
    if (row.duration == 0) {
        row.duration = (int64_t)(row.weight * event->unit);
        row.time -= row.duration / 2;
    }
    row.duration += time;
    row.weight += to_count(window, event, time);
    sample_log_update_row(window->log, handle, &row);
}

static bool is_same_wait(struct window *window, const struct open_row *open,
                         const struct sample *sample, const struct sample_row *row) {
    if (!sample->is_same_wait || !has_row(open) ||
        sample->subject.generation != open->generation + 1)
        return false;
    const struct sample_row *last = sample_log_row(window->log, open->handle);
    return last->stack == row->stack && last->state == row->state && last->thread == row->thread &&
           last->labels == row->labels && last->span == row->span;
}

/* A sample that knows its own length may weigh more than that. */
static void join_wait(struct window *window, const struct window_event *event, uint32_t handle,
                      const struct sample *sample, const struct sample_row *next) {
    extend_row(window, event, handle, (int64_t)sample->weight);
    if (!next->duration)
        return;
    struct sample_row row = *sample_log_row(window->log, handle);
    row.duration = later(next->time + next->duration - row.time, next->duration);
    sample_log_update_row(window->log, handle, &row);
}

/* `row` is NULL if it was filtered out. False if the row is to be added as it is. */
static bool keep_open(struct window *window, struct window_event *event,
                      const struct sample *sample, const struct sample_row *row) {
    if (!sample->subject.number ||
        !array_grow_zeroed(&event->subjects, &event->subject_capacity,
                           place_of(sample->subject) + 1, sizeof *event->subjects))
        return false;
    struct open_row *open = &event->subjects[place_of(sample->subject)];
    /* An earlier sample may come later, through another lane. */
    if (open->handle && (int32_t)(sample->subject.generation - open->generation) < 0)
        return false;
    if (row && is_same_wait(window, open, sample, row)) {
        join_wait(window, event, open->handle, sample, row);
    } else {
        close_row(window, event, open);
        uint32_t handle = row ? sample_log_open_row(window->log, row) : FILTERED_OUT;
        open->handle = handle ? handle : NO_ROOM;
    }
    open->generation = sample->subject.generation;
    return open->handle != NO_ROOM;
}

void windows_record(const struct observation *observation) {
    const struct sample *sample = observation->sample;
    for (struct window *window = NULL; (window = window_of_event(window, sample->event));) {
        struct window_event *event = &window->events[sample->event];
        struct sample_row row = {.weight = to_count(window, event, sample->weight)};
        if (row.weight == 0 && !sample->subject.number)
            continue;
        bool is_wanted = make_row(window, event, observation, &row);
        if (!keep_open(window, event, sample, is_wanted ? &row : NULL) && is_wanted && row.weight)
            sample_log_add(window->log, &row);
        follow_growth(window);
    }
}

/* 0 if the window has not seen the subject. */
static uint32_t handle_of(const struct window_event *event, struct subject subject) {
    return place_of(subject) < event->subject_capacity &&
                   event->subjects[place_of(subject)].generation == subject.generation
               ? event->subjects[place_of(subject)].handle
               : 0;
}

bool windows_extend(unsigned event, struct subject subject, int64_t time) {
    bool is_known = true;
    for (struct window *window = NULL; (window = window_of_event(window, event));) {
        uint32_t handle = handle_of(&window->events[event], subject);
        is_known &= handle != 0;
        if (handle == NO_ROOM)
            add_under_marker(window, &window->events[event], "[incomplete:memlimit]", time);
        else if (handle && handle != FILTERED_OUT && time)
            extend_row(window, &window->events[event], handle, time);
    }
    return is_known;
}

static void shorten_row(struct window *window, const struct window_event *event, uint32_t handle,
                        int64_t time, enum thread_state state) {
    struct sample_row row = *sample_log_row(window->log, handle), end = row;
    end.weight = smaller(to_count(window, event, time), row.weight);
    if (end.weight == 0)
        return;
    end.duration = sooner(time, row.duration);
    row.weight -= end.weight;
    row.duration -= end.duration;
    sample_log_update_row(window->log, handle, &row);
    end.time += row.duration;
    end.state = state;
    if (state != THREAD_STATE_NONE)
        sample_log_add(window->log, &end);
}

void windows_shorten(unsigned event, struct subject subject, int64_t time,
                     enum thread_state state) {
    for (struct window *window = NULL; (window = window_of_event(window, event));) {
        uint32_t handle = handle_of(&window->events[event], subject);
        if (handle && handle < NO_ROOM)
            shorten_row(window, &window->events[event], handle, time, state);
    }
}

void windows_weigh(unsigned event, struct subject subject, uint64_t weight) {
    for (struct window *window = NULL; (window = window_of_event(window, event));) {
        uint32_t handle = subject.number ? handle_of(&window->events[event], subject) : NO_ROOM;
        if (handle == NO_ROOM)
            window->events[event].stackless_weight += weight;
        else if (handle && handle != FILTERED_OUT)
            set_weight(window, handle, weight);
    }
}

void windows_end(unsigned number, struct subject subject) {
    for (struct window *window = NULL; (window = window_of_event(window, number));) {
        struct window_event *event = &window->events[number];
        if (place_of(subject) < event->subject_capacity &&
            (int32_t)(subject.generation - event->subjects[place_of(subject)].generation) >= 0)
            close_row(window, event, &event->subjects[place_of(subject)]);
    }
}

/* NULL if the window has no row for it. */
static const struct sample_row *row_of(const struct window *window, unsigned event,
                                       struct subject subject) {
    uint32_t handle = subject.number ? handle_of(&window->events[event], subject) : 0;
    return handle && handle < NO_ROOM ? sample_log_row(window->log, handle) : NULL;
}

void windows_blame(unsigned waiter_event, unsigned holder_event, const struct blame *blame) {
    for (struct window *window = NULL; (window = window_of_event(window, holder_event));) {
        uint32_t handle = handle_of(&window->events[waiter_event], blame->waiter);
        if (!handle || handle == FILTERED_OUT || !blame->weight)
            continue;
        const struct sample_row *holder = row_of(window, holder_event, blame->holder);
        struct sample_row row =
            holder ? *holder
                   : marker_row(window, &window->events[holder_event], "[unknown_holder]", 0);
        const struct sample_row *waiter = row_of(window, waiter_event, blame->waiter);
        if (waiter) {
            row.peer = window->options->times ? waiter->thread : 0;
            row.stack = stack_table_add_class_of(window->stacks, row.stack, waiter->stack);
        }
        row.time = window_utc(window, blame->from);
        row.duration = blame->until - blame->from;
        row.weight = blame->weight;
        row.flags |= blame->is_joined ? ROW_JOINED : 0;
        sample_log_add(window->log, &row);
    }
}

void windows_set_peer(unsigned event, struct subject subject, unsigned other_event,
                      struct subject other) {
    for (struct window *window = NULL; (window = window_of_event(window, event));) {
        const struct sample_row *old = row_of(window, event, subject);
        const struct sample_row *peer = row_of(window, other_event, other);
        if (!old || !peer || !window->options->times || old->peer == peer->thread)
            continue;
        struct sample_row row = *old;
        row.peer = peer->thread;
        sample_log_update_row(window->log, handle_of(&window->events[event], subject), &row);
    }
}

bool windows_are_alike(unsigned event, struct subject first, struct subject second) {
    for (struct window *window = NULL; (window = window_of_event(window, event));) {
        const struct sample_row *a = row_of(window, event, first);
        const struct sample_row *b = row_of(window, event, second);
        if (!a || !b || a->stack != b->stack || a->thread != b->thread || a->state != b->state ||
            a->labels != b->labels || a->span != b->span)
            return false;
    }
    return true;
}

void windows_record_dropped(unsigned event, uint64_t samples, uint64_t weight) {
    for (struct window *window = NULL; (window = window_of_event(window, event));) {
        window->events[event].health.dropped += samples;
        add_under_marker(window, &window->events[event], DROPPED_FRAME, weight);
    }
}

void windows_end_request(const struct request_end *end) {
    for (struct window *window = open_windows; window; window = window->next) {
        if (keeps_requests(window))
            requests_note_end(window->requests, end, window_utc(window, end->time));
        follow_growth(window);
    }
}

static void settle(struct window *window) {
    requests_settle(window->requests);
    uint64_t shortened = 0;
    for (size_t i = 0; i < EVENT_LIMIT; i++) {
        struct window_event *event = &window->events[i];
        if (event->stackless_row)
            set_weight(window, event->stackless_row, event->stackless_weight);
        event->stackless_weight = 0;
        if (event->is_on)
            health_describe(&event->health, sample_log_event_metadata(window->log, event->id));
        shortened += event->health.shortened;
    }
    if (shortened || stack_table_is_coarse(window->stacks))
        notice_raise("memlimit", LOG_LEVEL_INFO,
                     "memlimit was reached, so %s; raise it, or shorten loop",
                     shortened ? "new stacks were cut short" : "later samples have no lines");
}

void windows_settle(void) {
    notice_withdraw("memlimit");
    for (struct window *window = open_windows; window; window = window->next)
        settle(window);
}
