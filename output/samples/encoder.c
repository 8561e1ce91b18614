#include "output/samples/encoder.h"

#include "output/samples/columns.h"

#include <stdlib.h>
#include <string.h>

/* What one payload holds, and under which ids. */
struct plan {
    const struct profile *stacks;
    struct id_map maps[REFERENCE_COUNT];
    struct selection texts, frames, nodes, threads, spans, rows, requests, duration_counts,
        readings;
};

/* The ids that every log starts with are not stored. */
static const struct table_sizes first_ids = {.texts = PROFILE_EMPTY_TEXT + 1,
                                             .frames = PROFILE_FIRST_FRAME,
                                             .nodes = PROFILE_FIRST_NODE,
                                             .threads = 1,
                                             .spans = 1};

static void append_metadata(struct buffer *bytes, const struct metadata *metadata) {
    metadata_format(metadata, bytes);
    buffer_append_byte(bytes, '\0');
}

void encode_description(const struct sample_log *log, struct buffer *bytes) {
    struct log_tables tables = sample_log_tables(log);
    struct spelling spelling = tables.spelling;
    varint_append(bytes, tables.has_times * DESCRIBES_TIMES | spelling.threads * DESCRIBES_THREADS |
                             spelling.lines * DESCRIBES_LINES |
                             spelling.annotate * DESCRIBES_ANNOTATE |
                             spelling.no_native * DESCRIBES_NO_NATIVE);
    append_metadata(bytes, profile_metadata(sample_log_stacks(log)));
    varint_append(bytes, tables.event_count);
    for (size_t event = 0; event < tables.event_count; event++) {
        varint_append(bytes, tables.events[event].traits);
        append_metadata(bytes, &tables.events[event].metadata);
    }
}

static uint32_t id_at(struct selection selection, size_t place) {
    return selection.order ? selection.order[place] : (uint32_t)place;
}

static uint32_t stored_id(const struct plan *plan, enum reference table, uint32_t id) {
    return plan->maps[table].ids ? plan->maps[table].ids[id] : id;
}

static size_t common_prefix(const char *a, const char *b, size_t most) {
    size_t size = 0;
    while (size < most && a[size] == b[size])
        size++;
    return size;
}

static void append_texts(struct buffer *bytes, const struct plan *plan) {
    varint_append(bytes, plan->texts.end - plan->texts.first);
    const char *previous = "";
    for (size_t place = plan->texts.first; place < plan->texts.end; place++) {
        const char *text = profile_text(plan->stacks, id_at(plan->texts, place));
        size_t size = strlen(text);
        size_t shared = common_prefix(text, previous, smaller(size, LONGEST_SHARED_PREFIX));
        varint_append(bytes, shared);
        buffer_append(bytes, text + shared, size - shared + 1);
        previous = text;
    }
}

static size_t distance_to_parent(const struct plan *plan, size_t place) {
    const struct profile_node *nodes = plan->nodes.items;
    return place - stored_id(plan, REFERS_TO_NODE, nodes[id_at(plan->nodes, place)].parent);
}

/* Most nodes follow their parent, so the tree's shape is stored as chains of such nodes. */
static void append_nodes(struct buffer *bytes, const struct plan *plan) {
    const struct profile_node *nodes = plan->nodes.items;
    varint_append(bytes, plan->nodes.end - plan->nodes.first);
    for (size_t place = plan->nodes.first; place < plan->nodes.end; place++)
        varint_append(bytes,
                      stored_id(plan, REFERS_TO_FRAME, nodes[id_at(plan->nodes, place)].frame));
    for (size_t start = plan->nodes.first, end; start < plan->nodes.end; start = end) {
        for (end = start + 1; end < plan->nodes.end && distance_to_parent(plan, end) == 1;)
            end++;
        varint_append(bytes, distance_to_parent(plan, start));
        varint_append(bytes, end - start);
    }
}

static void append_tables(struct buffer *bytes, const struct plan *plan) {
    append_texts(bytes, plan);
    columns_append(bytes, &frame_layout, plan->frames, plan->maps);
    append_nodes(bytes, plan);
    columns_append(bytes, &thread_layout, plan->threads, plan->maps);
    columns_append(bytes, &span_layout, plan->spans, plan->maps);
    columns_append(bytes, &row_layout, plan->rows, plan->maps);
    columns_append(bytes, &request_layout, plan->requests, plan->maps);
    request_ids_append(bytes, plan->requests, plan->spans);
    columns_append(bytes, &duration_count_layout, plan->duration_counts, plan->maps);
    columns_append(bytes, &reading_layout, plan->readings, plan->maps);
}

static struct table_sizes sizes_of(const struct sample_log *log) {
    const struct profile *stacks = sample_log_stacks(log);
    struct log_tables tables = sample_log_tables(log);
    return (struct table_sizes){profile_text_count(stacks), profile_frame_count(stacks),
                                profile_node_count(stacks), tables.thread_count,
                                tables.span_count,          tables.row_count,
                                tables.request_count,       tables.reading_count};
}

static struct plan plan_from(const struct sample_log *log, struct table_sizes from) {
    const struct profile *stacks = sample_log_stacks(log);
    struct log_tables tables = sample_log_tables(log);
    struct table_sizes to = sizes_of(log);
    return (struct plan){
        .stacks = stacks,
        .texts = {NULL, NULL, from.texts, to.texts},
        .frames = {profile_frames(stacks), NULL, from.frames, to.frames},
        .nodes = {profile_nodes(stacks), NULL, from.nodes, to.nodes},
        .threads = {tables.threads, NULL, from.threads, to.threads},
        .spans = {tables.spans, NULL, from.spans, to.spans},
        .rows = {tables.rows, NULL, from.rows, to.rows},
        .requests = {tables.requests, NULL, from.requests, to.requests},
        .duration_counts = {tables.duration_counts, NULL, 0, tables.duration_count_count},
        .readings = {tables.readings, NULL, from.readings, to.readings}};
}

/* A whole log. */

static struct selection *selection_of(struct plan *plan, enum reference table) {
    struct selection *const selections[REFERENCE_COUNT] = {
        &plan->rows, &plan->texts, &plan->frames, &plan->nodes, &plan->threads, &plan->spans};
    return selections[table];
}

/* Gives the item the next stored id, unless it has one. */
static void keep(struct plan *plan, enum reference table, uint32_t id) {
    struct selection *selection = selection_of(plan, table);
    uint32_t *stored = &plan->maps[table].ids[id];
    if (*stored || id < selection->first)
        return;
    *stored = (uint32_t)selection->end;
    ((uint32_t *)selection->order)[selection->end++] = id;
}

/* `sizes` comes out as the number of nodes that are used at and below each. */
static void measure_subtrees(const struct plan *plan, uint32_t *sizes) {
    const struct profile_node *nodes = plan->nodes.items;
    const struct sample_row *rows = plan->rows.items;
    for (size_t i = 0; i < plan->rows.end; i++)
        sizes[rows[i].stack] = sizes[rows[i].labels] = 1;
    for (uint32_t id = profile_node_count(plan->stacks) - 1; id >= PROFILE_FIRST_NODE; id--)
        if (sizes[id])
            sizes[nodes[id].parent] = larger(sizes[nodes[id].parent], 1) + sizes[id];
}

/* Depth first, so that similar stacks are within zlib's reach of each other. */
static void keep_nodes(struct plan *plan) {
    const struct profile_node *nodes = plan->nodes.items;
    uint32_t *ids = plan->maps[REFERS_TO_NODE].ids, *order = (uint32_t *)plan->nodes.order;
    uint32_t count = profile_node_count(plan->stacks);
    /* Until it is filled, `order` holds each subtree's size, and then the id for its next child. */
    uint32_t *next = order;
    measure_subtrees(plan, next);
    next[PROFILE_ROOT] = PROFILE_FIRST_NODE;
    for (uint32_t id = PROFILE_FIRST_NODE; id < count; id++)
        if (next[id]) {
            ids[id] = next[nodes[id].parent];
            next[nodes[id].parent] += next[id];
            next[id] = ids[id] + 1;
        }
    plan->nodes.end = next[PROFILE_ROOT];
    for (uint32_t id = PROFILE_FIRST_NODE; id < count; id++)
        if (ids[id])
            order[ids[id]] = id;
}

static int compare_frames(const void *left, const void *right, void *context) {
    const struct plan *plan = context;
    const struct profile_frame *frames = plan->frames.items;
    const struct profile_frame *a = &frames[*(const uint32_t *)left],
                               *b = &frames[*(const uint32_t *)right];
    if (a->name != b->name)
        return strcmp(profile_text(plan->stacks, a->name), profile_text(plan->stacks, b->name));
    return a->line != b->line ? (a->line > b->line) - (a->line < b->line)
                              : (int)(a->kind - b->kind);
}

/* By name, so that each shares its package and class with the one before. */
static void keep_frames(struct plan *plan) {
    const struct profile_node *nodes = plan->nodes.items;
    const struct profile_frame *frames = plan->frames.items;
    uint32_t *order = (uint32_t *)plan->frames.order;
    for (size_t place = plan->nodes.first; place < plan->nodes.end; place++)
        keep(plan, REFERS_TO_FRAME, nodes[plan->nodes.order[place]].frame);
    size_t first = plan->frames.first, end = plan->frames.end;
    qsort_r(order + first, end - first, sizeof *order, compare_frames, plan);
    for (size_t place = first; place < end; place++) {
        plan->maps[REFERS_TO_FRAME].ids[order[place]] = (uint32_t)place;
        keep(plan, REFERS_TO_TEXT, frames[order[place]].name);
    }
    for (size_t place = first; place < end; place++)
        keep(plan, REFERS_TO_TEXT, frames[order[place]].file);
}

static int compare_rows(const void *left, const void *right, void *context) {
    const struct plan *plan = context;
    const struct sample_row *rows = plan->rows.items;
    const struct sample_row *a = &rows[*(const uint32_t *)left],
                            *b = &rows[*(const uint32_t *)right];
    if (a->event != b->event)
        return a->event - b->event;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return a->thread != b->thread ? (a->thread > b->thread) - (a->thread < b->thread)
                                  : (a > b) - (a < b);
}

static void keep_rows(struct plan *plan) {
    const struct sample_row *rows = plan->rows.items;
    const struct log_thread *threads = plan->threads.items;
    uint32_t *order = (uint32_t *)plan->rows.order;
    for (uint32_t i = 0; i < plan->rows.end; i++)
        order[i] = i;
    qsort_r(order, plan->rows.end, sizeof *order, compare_rows, plan);
    for (size_t i = 0; i < plan->rows.end; i++) {
        keep(plan, REFERS_TO_THREAD, rows[order[i]].thread);
        keep(plan, REFERS_TO_THREAD, rows[order[i]].peer);
        keep(plan, REFERS_TO_SPAN, rows[order[i]].span);
    }
    for (size_t place = plan->threads.first; place < plan->threads.end; place++)
        keep(plan, REFERS_TO_TEXT, threads[plan->threads.order[place]].name);
}

static void keep_request_names(struct plan *plan) {
    const struct log_request *requests = plan->requests.items;
    const struct log_duration_count *counts = plan->duration_counts.items;
    for (size_t i = 0; i < plan->requests.end; i++)
        keep(plan, REFERS_TO_TEXT, requests[i].name);
    for (size_t i = 0; i < plan->duration_counts.end; i++)
        keep(plan, REFERS_TO_TEXT, counts[i].name);
}

void encode_tables(const struct sample_log *log, struct buffer *bytes) {
    struct plan plan = plan_from(log, first_ids);
    size_t total = plan.rows.end;
    for (enum reference table = REFERS_TO_TEXT; table < REFERENCE_COUNT; table++)
        total += 2 * selection_of(&plan, table)->end;
    uint32_t *memory = calloc(total, sizeof *memory);
    if (!memory) {
        bytes->failed = true;
        return;
    }
    plan.rows.order = memory;
    uint32_t *unused = memory + plan.rows.end;
    for (enum reference table = REFERS_TO_TEXT; table < REFERENCE_COUNT; table++) {
        struct selection *selection = selection_of(&plan, table);
        selection->order = unused;
        plan.maps[table].ids = unused + selection->end;
        unused += 2 * selection->end;
        selection->end = selection->first;
    }
    plan.maps[REFERS_TO_NODE].ids[PROFILE_OVERFLOW] = PROFILE_OVERFLOW;
    keep_nodes(&plan);
    keep_frames(&plan);
    keep_rows(&plan);
    keep_request_names(&plan);
    append_tables(bytes, &plan);
    free(memory);
}

/* What is new in a log. */

/* Keeps a copy of `size` bytes of items, where those that are new are zero. */
static void *known_items(struct buffer *known, size_t size) {
    if (!buffer_reserve(known, size - known->size))
        return NULL;
    memset(known->data + known->size, 0, size - known->size);
    known->size = size;
    return known->data;
}

static struct selection all_of(const struct buffer *items, size_t item_size) {
    return (struct selection){items->data, NULL, 0, items->size / item_size};
}

/* Without times a row is a sum that grows, and a reader adds the gain to it. */
static void find_gains(struct log_encoder *encoder, const struct log_tables *tables,
                       struct buffer *gains) {
    uint64_t *known = known_items(&encoder->weights, tables->row_count * sizeof *known);
    gains->failed |= !known;
    for (size_t i = 0; known && i < tables->row_count; i++)
        if (tables->rows[i].weight != known[i]) {
            struct sample_row gain = tables->rows[i];
            gain.weight -= known[i];
            known[i] += gain.weight;
            buffer_append(gains, &gain, sizeof gain);
        }
}

static void find_new_durations(struct log_encoder *encoder, const struct log_tables *tables,
                               struct buffer *gains) {
    struct log_duration_count *known =
        known_items(&encoder->duration_counts, tables->duration_count_count * sizeof *known);
    gains->failed |= !known;
    for (size_t i = 0; known && i < tables->duration_count_count; i++)
        if (tables->duration_counts[i].count != known[i].count) {
            struct log_duration_count gain = tables->duration_counts[i];
            gain.count -= known[i].count;
            gain.total_duration -= known[i].total_duration;
            known[i] = tables->duration_counts[i];
            buffer_append(gains, &gain, sizeof gain);
        }
}

/* Open rows in a row that have grown alike, as those of idle threads do. */
struct growth {
    size_t first, count;
    uint64_t weight, end;
};

static void append_growth(struct buffer *bytes, const struct growth *growth) {
    if (growth->count == 0)
        return;
    varint_append(bytes, growth->count);
    varint_append(bytes, growth->first);
    varint_append(bytes, zigzag(growth->weight));
    varint_append(bytes, zigzag(growth->end));
}

static bool is_same_wait(const struct sample_row *a, const struct sample_row *b) {
    size_t from = offsetof(struct sample_row, stack), to = offsetof(struct sample_row, flags) + 1;
    return a->time == b->time &&
           memcmp((const char *)a + from, (const char *)b + from, to - from) == 0;
}

static bool note_growth(struct buffer *bytes, struct growth *growth, uint32_t handle,
                        const struct sample_row *old, const struct sample_row *row) {
    struct growth own = {handle, 1, row->weight - old->weight,
                         end_in_microseconds(row->time, row->duration) -
                             end_in_microseconds(old->time, old->duration)};
    if (own.weight == 0 && own.end == 0)
        return false;
    if (handle == growth->first + growth->count && own.weight == growth->weight &&
        own.end == growth->end) {
        growth->count++;
    } else {
        append_growth(bytes, growth);
        *growth = own;
    }
    return true;
}

static bool append_open_rows(struct buffer *bytes, struct log_encoder *encoder,
                             const struct sample_log *log, const struct plan *plan) {
    size_t known_count = encoder->open_rows.size / sizeof(struct sample_row);
    size_t count = sample_log_tables(log).open_row_count;
    struct sample_row *known =
        known_items(&encoder->open_rows, larger(count, known_count) * sizeof *known);
    struct buffer replaced = {.failed = !known};
    struct growth growth = {0};
    bool has_grown = false;
    for (uint32_t handle = 1; known && handle < larger(count, known_count); handle++) {
        struct sample_row row =
            handle < count ? sample_log_row_at_end(log, handle) : (struct sample_row){0};
        if (handle < known_count && is_same_wait(&known[handle], &row))
            has_grown |= note_growth(bytes, &growth, handle, &known[handle], &row);
        else
            buffer_append(&replaced, &handle, sizeof handle);
        known[handle] = row;
    }
    append_growth(bytes, &growth);
    varint_append(bytes, 0);

    struct selection rows = {known, (void *)replaced.data, 0, replaced.size / sizeof(uint32_t)};
    columns_append(bytes, &row_layout, rows, plan->maps);
    for (size_t i = 0; i < rows.end; i++)
        varint_append(bytes, rows.order[i] - (i > 0 ? rows.order[i - 1] : 0));
    bytes->failed |= replaced.failed;
    buffer_free(&replaced);
    return has_grown || rows.end > 0;
}

static size_t rest_of_line(const struct buffer *text, size_t at) {
    const char *end = memchr(text->data + at, '\n', text->size - at);
    return end ? (size_t)(end + 1 - text->data) - at : text->size - at;
}

/* From one checkpoint to the next, a few lines of the metadata change in their last digits. */
static void append_edits(struct buffer *bytes, const struct buffer *old, const struct buffer *new) {
    for (size_t from = 0, to = 0; from < old->size || to < new->size;) {
        size_t kept = common_prefix(old->data + from, new->data + to,
                                    smaller(old->size - from, new->size - to));
        size_t removed = rest_of_line(old, from + kept), added = rest_of_line(new, to + kept);
        if (removed + added == 0)
            break;
        varint_append(bytes, kept + 1);
        varint_append(bytes, removed);
        varint_append(bytes, added);
        buffer_append(bytes, new->data + to + kept, added);
        from += kept + removed;
        to += kept + added;
    }
    varint_append(bytes, 0);
}

void encoder_begin(struct log_encoder *encoder, const struct sample_log *log) {
    struct log_tables tables = sample_log_tables(log);
    encoder_reset(encoder);
    encoder->sizes = first_ids;
    encoder->event_count = tables.event_count;
    encoder->thinnings = tables.thinnings;
    encode_description(log, &encoder->description);
}

bool encoder_can_extend(const struct log_encoder *encoder, const struct sample_log *log) {
    struct log_tables tables = sample_log_tables(log);
    struct table_sizes now = sizes_of(log), then = encoder->sizes;
    return encoder_has_begun(encoder) && tables.thinnings == encoder->thinnings &&
           tables.event_count == encoder->event_count && now.texts >= then.texts &&
           now.frames >= then.frames && now.nodes >= then.nodes && now.threads >= then.threads &&
           now.spans >= then.spans && now.rows >= then.rows && now.requests >= then.requests &&
           now.readings >= then.readings &&
           tables.duration_count_count * sizeof *tables.duration_counts >=
               encoder->duration_counts.size;
}

bool encode_changes(struct log_encoder *encoder, const struct sample_log *log, bool is_due,
                    struct buffer *bytes) {
    struct log_tables tables = sample_log_tables(log);
    struct plan plan = plan_from(log, encoder->sizes);
    struct buffer gains = {0}, durations = {0}, description = {0};
    if (!tables.has_times) {
        find_gains(encoder, &tables, &gains);
        plan.rows = all_of(&gains, sizeof *tables.rows);
    }
    find_new_durations(encoder, &tables, &durations);
    plan.duration_counts = all_of(&durations, sizeof *tables.duration_counts);
    append_tables(bytes, &plan);

    /* Readings come every second even when nothing happens, so they wait for other news. */
    struct table_sizes sizes = sizes_of(log);
    sizes.readings = encoder->sizes.readings;
    bool has_changed = append_open_rows(bytes, encoder, log, &plan) || gains.size > 0 ||
                       durations.size > 0 || memcmp(&sizes, &encoder->sizes, sizeof sizes) != 0;
    if (has_changed || is_due) {
        encoder->sizes = sizes_of(log);
        encode_description(log, &description);
        if (!description.failed && !encoder->description.failed)
            append_edits(bytes, &encoder->description, &description);
        buffer_free(&encoder->description);
        encoder->description = description;
    }
    bytes->failed |= gains.failed || durations.failed || description.failed;
    buffer_free(&gains);
    buffer_free(&durations);
    return has_changed;
}

size_t encoder_memory(const struct log_encoder *encoder) {
    return encoder->description.capacity + encoder->weights.capacity + encoder->open_rows.capacity +
           encoder->duration_counts.capacity;
}

void encoder_reset(struct log_encoder *encoder) {
    buffer_free(&encoder->description);
    buffer_free(&encoder->weights);
    buffer_free(&encoder->open_rows);
    buffer_free(&encoder->duration_counts);
    *encoder = (struct log_encoder){0};
}
