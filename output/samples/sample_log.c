#include "output/samples/sample_log.h"

#include "output/samples/thinning.h"
#include "support/table.h"

#include <stdlib.h>

enum table_name {
    ROWS,
    OPEN_ROWS,
    THREADS,
    SPANS,
    REQUESTS,
    DURATION_COUNTS,
    READINGS,
    TABLE_COUNT
};

struct sample_log {
    struct profile *stacks;
    struct log_event *events;
    size_t event_count;
    struct table tables[TABLE_COUNT];
    uint32_t free_handle; /* a free open row has no weight, and the next free handle as its stack */
    struct thinning thinning;
    uint64_t thinnings;
    size_t memory, memory_limit;
    bool cannot_shrink[THIN_STACKS]; /* thinning to that depth has been tried for it in vain */
    size_t thread_name_bytes;
    bool has_lost_details;
    bool has_times;
    struct spelling spelling;
};

enum {
    FIRST_CAPACITY = 16,
    LARGE_TABLE = 128 << 10,
    /* These are each one part in so many of the limit. Rows thin rather than take the last fifth,
     * which is for new stacks and threads, unless they are few. */
    KEPT_SHARE = 5,
    FEW_ROWS_SHARE = 16,
    /* A table may take this, however much the others have taken. */
    SMALL_SHARE = 64,
    /* Virtual threads can each have a name of their own. */
    THREAD_NAMES_SHARE = 8,
    BYTES_FOR_A_THREAD = 48, /* beside its name */
    /* zlib's state, and buffers. */
    LEAST_WRITING_MEMORY = 448 << 10,
};

static bool resize(struct sample_log *log, struct table *table, size_t capacity) {
    size_t before = table_bytes(table, table->capacity);
    if (!table_resize(table, capacity))
        return false;
    log->memory += table_bytes(table, capacity) - before;
    return true;
}

/* Under a limit a large table takes small steps, and at the end ever smaller ones. */
static bool grow(struct sample_log *log, struct table *table, size_t limit) {
    size_t bytes = table_bytes(table, table->capacity), others = sample_log_memory(log) - bytes;
    size_t step = table->capacity / (log->memory_limit && bytes >= LARGE_TABLE ? 8 : 2);
    size_t least_step = larger(table->capacity / 32, FIRST_CAPACITY);
    for (step = larger(step, least_step); step >= least_step; step /= 2) {
        size_t capacity = smaller(table->capacity + step, LOG_MOST_ROWS);
        if (!log->memory_limit || others + table_bytes(table, capacity) <= limit)
            return capacity > table->capacity && resize(log, table, capacity);
    }
    return false;
}

static bool is_within_share(const struct sample_log *log, const struct table *table, size_t share) {
    return table_bytes(table, table->capacity) < log->memory_limit / share;
}

static void tell_of_lost_details(struct sample_log *log) {
    if (!log->has_lost_details)
        metadata_set(profile_metadata(log->stacks), "notice.details_left_out",
                     "some threads, spans or readings found no room under the memory limit");
    log->has_lost_details = true;
}

static bool add_item(struct sample_log *log, enum table_name name, const void *item) {
    struct table *table = &log->tables[name];
    if (table->count == table->capacity &&
        !grow(log, table,
              is_within_share(log, table, SMALL_SHARE) ? SIZE_MAX : log->memory_limit)) {
        if (name != OPEN_ROWS)
            tell_of_lost_details(log);
        return false;
    }
    table_put(table, item);
    return true;
}

static uint32_t intern_item(struct sample_log *log, enum table_name name, const void *item) {
    const struct table *table = &log->tables[name];
    uint32_t place = table_place_of(table, item);
    if (place)
        return place - 1;
    return add_item(log, name, item) ? (uint32_t)table->count - 1 : 0;
}

struct sample_log *sample_log_create(bool has_times, struct spelling spelling) {
    struct sample_log *log = malloc(sizeof *log);
    if (!log)
        return NULL;
    *log = (struct sample_log){
        .stacks = profile_create(),
        .tables = {[ROWS] = KEYED_TABLE(struct sample_row, stack, flags),
                   [OPEN_ROWS] = {.item_size = sizeof(struct sample_row)},
                   [THREADS] = KEYED_TABLE(struct log_thread, id, is_virtual),
                   [SPANS] = KEYED_TABLE(struct log_span, trace, request),
                   [REQUESTS] = {.item_size = sizeof(struct log_request)},
                   [DURATION_COUNTS] = KEYED_TABLE(struct log_duration_count, name, bucket),
                   [READINGS] = {.item_size = sizeof(struct process_reading)}},
        .memory = sizeof *log,
        .has_times = has_times,
        .spelling = spelling};
    if (has_times)
        log->tables[ROWS].key_size = 0;
    if (log->stacks && resize(log, &log->tables[ROWS], THINNING_FEWEST_ROWS) &&
        add_item(log, OPEN_ROWS, &(struct sample_row){0}) &&
        add_item(log, THREADS, &(struct log_thread){0}) &&
        add_item(log, SPANS, &(struct log_span){0}))
        return log;
    sample_log_destroy(log);
    return NULL;
}

void sample_log_destroy(struct sample_log *log) {
    if (!log)
        return;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        table_free(&log->tables[i]);
    profile_destroy(log->stacks);
    free(log->events);
    free(log);
}

struct log_tables sample_log_tables(const struct sample_log *log) {
    const struct table *tables = log->tables;
    return (struct log_tables){.events = log->events,
                               .event_count = log->event_count,
                               .rows = tables[ROWS].items,
                               .row_count = tables[ROWS].count,
                               .open_rows = tables[OPEN_ROWS].items,
                               .open_row_count = tables[OPEN_ROWS].count,
                               .threads = tables[THREADS].items,
                               .thread_count = tables[THREADS].count,
                               .spans = tables[SPANS].items,
                               .span_count = tables[SPANS].count,
                               .requests = tables[REQUESTS].items,
                               .request_count = tables[REQUESTS].count,
                               .duration_counts = tables[DURATION_COUNTS].items,
                               .duration_count_count = tables[DURATION_COUNTS].count,
                               .readings = tables[READINGS].items,
                               .reading_count = tables[READINGS].count,
                               .thinnings = log->thinnings,
                               .has_times = log->has_times,
                               .spelling = log->spelling};
}

struct profile *sample_log_stacks(const struct sample_log *log) {
    return log->stacks;
}

int sample_log_add_event(struct sample_log *log, const char *name, unsigned traits) {
    struct log_event *events = log->event_count < LOG_MOST_EVENTS
                                   ? realloc(log->events, (log->event_count + 1) * sizeof *events)
                                   : NULL;
    if (!events)
        return -1;
    log->events = events;
    log->memory += sizeof *events;
    events[log->event_count] = (struct log_event){.traits = traits};
    metadata_set(&events[log->event_count].metadata, "event", name);
    return (int)log->event_count++;
}

int sample_log_find_event(const struct sample_log *log, const char *name) {
    for (size_t event = 0; event < log->event_count; event++)
        if (strcmp(log->events[event].metadata.event, name) == 0)
            return (int)event;
    return -1;
}

struct metadata *sample_log_event_metadata(struct sample_log *log, unsigned event) {
    return &log->events[event].metadata;
}

uint32_t sample_log_intern_thread(struct sample_log *log, const char *name, size_t name_size,
                                  uint64_t id, bool is_virtual) {
    if (log->memory_limit && !profile_has_text(log->stacks, name, name_size)) {
        log->thread_name_bytes += name_size + BYTES_FOR_A_THREAD;
        if (log->thread_name_bytes > log->memory_limit / THREAD_NAMES_SHARE) {
            tell_of_lost_details(log);
            name_size = 0;
        }
    }
    struct log_thread thread = {id, profile_intern_text(log->stacks, name, name_size), is_virtual};
    if (thread.name == PROFILE_NONE)
        thread.name = PROFILE_EMPTY_TEXT;
    return intern_item(log, THREADS, &thread);
}

uint32_t sample_log_intern_span(struct sample_log *log, const struct log_span *span) {
    return intern_item(log, SPANS, span);
}

/* Returns whether that freed enough for the work not to be repeated soon. */
static bool thin(struct sample_log *log, size_t capacity, enum thinning_depth deepest) {
    struct table *rows = &log->tables[ROWS];
    struct log_tables tables = sample_log_tables(log);
    size_t goal = capacity / 4 * 3;
    rows->count = thin_rows(&log->thinning, &tables, rows->items, goal, deepest);
    thinning_describe(&log->thinning, log->has_times, profile_metadata(log->stacks));
    table_reindex(rows);
    log->thinnings++;
    return rows->count <= goal;
}

static bool is_nearly_full(const struct table *table) {
    return table->count > table->capacity - table->capacity / 16;
}

/* Once threads and labels are gone, there are at most a few rows for each node of the stack table.
 * That has a limit of its own, so stacks are given up only when memory has really run out. */
static void make_room_for_row(struct sample_log *log) {
    struct table *rows = &log->tables[ROWS];
    size_t limit = log->memory_limit, capacity = rows->capacity;
    size_t kept = is_within_share(log, rows, FEW_ROWS_SHARE) ? 0 : limit / KEPT_SHARE;
    if (grow(log, rows, limit - kept) || thin(log, capacity, THIN_DETAILS))
        return;
    /* Two steps at once, as each time here costs a thinning. */
    if (grow(log, rows, limit))
        grow(log, rows, limit);
    else if (is_nearly_full(rows) && !thin(log, capacity, THIN_NAMES) && is_nearly_full(rows) &&
             !grow(log, rows, SIZE_MAX))
        thin(log, capacity, THIN_STACKS);
}

bool sample_log_shrink(struct sample_log *log, bool may_lose_names) {
    struct table *rows = &log->tables[ROWS];
    size_t capacity = rows->capacity / 4 * 3;
    if (capacity < THINNING_FEWEST_ROWS || is_within_share(log, rows, FEW_ROWS_SHARE))
        return false;
    if (rows->count > capacity) {
        enum thinning_depth deepest = may_lose_names ? THIN_NAMES : THIN_DETAILS;
        if (log->cannot_shrink[deepest] || !thin(log, capacity, deepest)) {
            log->cannot_shrink[deepest] = true;
            return false;
        }
    }
    return resize(log, rows, capacity);
}

static bool add_to_sum(struct sample_log *log, const struct sample_row *row) {
    struct sample_row *sum = table_find(&log->tables[ROWS], row);
    if (sum)
        sum->weight = saturating_add(sum->weight, row->weight);
    return sum != NULL;
}

void sample_log_add(struct sample_log *log, const struct sample_row *row) {
    struct table *rows = &log->tables[ROWS];
    struct sample_row added = *row;
    if (!log->has_times) {
        added.time = added.duration = 0;
        added.flags &= ROW_PINNED;
        if (added.weight == 0 || add_to_sum(log, &added))
            return;
    }
    if (UNLIKELY(rows->count == rows->capacity)) {
        make_room_for_row(log);
        if (add_to_sum(log, &added))
            return;
    }
    table_put(rows, &added);
}

bool sample_log_add_request(struct sample_log *log, const struct log_request *request) {
    return add_item(log, REQUESTS, request);
}

bool sample_log_count_durations(struct sample_log *log, const struct log_duration_count *count) {
    struct log_duration_count *sum = table_find(&log->tables[DURATION_COUNTS], count);
    if (!sum)
        return add_item(log, DURATION_COUNTS, count);
    sum->count = saturating_add(sum->count, count->count);
    if (__builtin_add_overflow(sum->total_duration, count->total_duration, &sum->total_duration))
        sum->total_duration = INT64_MAX;
    return true;
}

bool sample_log_add_reading(struct sample_log *log, const struct process_reading *reading) {
    return add_item(log, READINGS, reading);
}

static struct sample_row *open_row(const struct sample_log *log, uint32_t handle) {
    return table_item(&log->tables[OPEN_ROWS], handle);
}

uint32_t sample_log_open_row(struct sample_log *log, const struct sample_row *row) {
    struct sample_row opened = *row;
    uint32_t handle = log->free_handle;
    if (handle == 0)
        return add_item(log, OPEN_ROWS, &opened) ? (uint32_t)log->tables[OPEN_ROWS].count - 1 : 0;
    log->free_handle = open_row(log, handle)->stack;
    *open_row(log, handle) = opened;
    return handle;
}

const struct sample_row *sample_log_row(const struct sample_log *log, uint32_t handle) {
    return open_row(log, handle);
}

void sample_log_update_row(struct sample_log *log, uint32_t handle, const struct sample_row *row) {
    *open_row(log, handle) = *row;
}

void sample_log_close_row(struct sample_log *log, uint32_t handle) {
    if (handle == 0)
        return;
    struct sample_row *row = open_row(log, handle);
    if (row->weight > 0)
        sample_log_add(log, row);
    *row = (struct sample_row){.stack = log->free_handle};
    log->free_handle = handle;
}

struct sample_row sample_log_row_at_end(const struct sample_log *log, uint32_t handle) {
    struct sample_row row = *open_row(log, handle);
    if (row.weight == 0)
        return (struct sample_row){0};
    if (!(log->events[row.event].traits & TRAIT_SNAPSHOT))
        row.flags |= ROW_CONTINUES;
    return row;
}

static void add_open_rows(struct sample_log *log, const struct sample_log *source) {
    for (uint32_t handle = 1; handle < source->tables[OPEN_ROWS].count; handle++) {
        struct sample_row row = sample_log_row_at_end(source, handle);
        if (row.weight > 0)
            sample_log_add(log, &row);
    }
}

void sample_log_close_rows(struct sample_log *log) {
    struct table *open = &log->tables[OPEN_ROWS];
    /* The rows only move, so the room that they leave is theirs to take. */
    size_t limit = log->memory_limit;
    log->memory_limit += limit ? table_bytes(open, open->capacity) : 0;
    add_open_rows(log, log);
    log->memory_limit = limit;
    open->count = 1;
    log->free_handle = 0;
    resize(log, open, FIRST_CAPACITY);
}

static bool copy_table(struct sample_log *copy, const struct sample_log *log,
                       enum table_name name) {
    const struct table *from = &log->tables[name];
    struct table *to = &copy->tables[name];
    if (from->count > to->capacity && !resize(copy, to, from->count))
        return false;
    if (from->count > 0)
        memcpy(to->items, from->items, from->count * from->item_size);
    to->count = from->count;
    table_reindex(to);
    return true;
}

/* Adding all in the order of their ids gives each the same id again. */
static bool copy_stacks(struct profile *copy, const struct profile *stacks) {
    for (uint32_t id = 0; id < profile_text_count(stacks); id++)
        if (profile_intern_text(copy, profile_text(stacks, id), profile_text_size(stacks, id)) !=
            id)
            return false;
    *profile_metadata(copy) = *profile_metadata(stacks);
    return profile_add_profile(copy, stacks) &&
           profile_frame_count(copy) == profile_frame_count(stacks) &&
           profile_node_count(copy) == profile_node_count(stacks);
}

struct sample_log *sample_log_copy(const struct sample_log *log) {
    struct sample_log *copy = sample_log_create(log->has_times, log->spelling);
    bool is_whole = copy && copy_stacks(copy->stacks, log->stacks);
    for (size_t event = 0; is_whole && event < log->event_count; event++)
        if ((is_whole = sample_log_add_event(copy, "", 0) >= 0))
            copy->events[event] = log->events[event];
    for (enum table_name name = 0; is_whole && name < TABLE_COUNT; name++)
        is_whole = name == OPEN_ROWS || copy_table(copy, log, name);
    if (!is_whole) {
        sample_log_destroy(copy);
        return NULL;
    }
    add_open_rows(copy, log);
    copy->memory_limit = log->memory_limit;
    return copy;
}

size_t sample_log_memory(const struct sample_log *log) {
    return log->memory + profile_memory(log->stacks);
}

/* A fold copies the stack table, and notes where each node went. Encoding the rest takes half as
 * much as it holds, and open rows are copied as they close. */
size_t sample_log_writing_memory(const struct sample_log *log) {
    const struct table *open = &log->tables[OPEN_ROWS];
    return LEAST_WRITING_MEMORY + profile_memory(log->stacks) / 2 * 3 + log->memory / 2 +
           table_bytes(open, open->capacity);
}

size_t sample_log_fold_limit(const struct sample_log *log) {
    size_t room = log->memory_limit - smaller(log->memory_limit, sample_log_memory(log));
    return log->memory_limit ? room / 2 + profile_memory(log->stacks) / 8 * 9 + LARGE_TABLE : 0;
}

void sample_log_limit_memory(struct sample_log *log, size_t bytes) {
    log->memory_limit = bytes;
}
