#include "cli/profiles/query/lookahead.h"

#include "support/clock.h"
#include "support/hash.h"

#include <stdlib.h>

#define FARTHEST (3600 * SECOND)
/* Work can go on a little after its request's end, and processes' windows need not line up. */
#define MEMORY (120 * SECOND)

enum {
    FIRST_CAPACITY = 1024,
    MOST_KEPT_BYTES = 24 << 20,
};

/* What is known so far of a wait or a request; or just that a log has been noted. */
struct outcome {
    uint64_t key; /* a hash of what identifies it; 0 in a free slot */
    int64_t start;
    int64_t duration;
    int64_t seen_until;
    uint64_t weight; /* of a wait: what lies in the range and is in no part yet */
    uint32_t name;   /* of a request: a text of `names` */
    bool continues;
    bool is_listed;
};

struct lookahead {
    struct lookahead_aims aims;
    struct input_list *list;
    struct outcome *outcomes;
    size_t count, capacity;
    int64_t forget_before;
    struct profile *names;
    struct input *input; /* the one being read ahead */
    size_t logs_in_input;
    bool has_skipped;
    bool has_failed;
};

static struct outcome *slot_of(const struct lookahead *lookahead, uint64_t key) {
    size_t mask = lookahead->capacity - 1, at = key & mask;
    while (lookahead->outcomes[at].key && lookahead->outcomes[at].key != key)
        at = (at + 1) & mask;
    return &lookahead->outcomes[at];
}

static bool is_current(const struct lookahead *lookahead, const struct outcome *outcome) {
    return outcome->key && outcome->seen_until >= lookahead->forget_before;
}

/* Forgets what the query has left behind, and leaves the table at most half full. */
static bool rebuild(struct lookahead *lookahead) {
    struct outcome *old = lookahead->outcomes;
    size_t old_capacity = lookahead->capacity, count = 0, capacity = FIRST_CAPACITY;
    for (size_t i = 0; i < old_capacity; i++)
        count += is_current(lookahead, &old[i]);
    while (capacity < 2 * count)
        capacity *= 2;
    struct outcome *outcomes = calloc(capacity, sizeof *outcomes);
    if (!outcomes)
        return false;
    lookahead->outcomes = outcomes;
    lookahead->capacity = capacity;
    lookahead->count = count;
    for (size_t i = 0; i < old_capacity; i++)
        if (is_current(lookahead, &old[i]))
            *slot_of(lookahead, old[i].key) = old[i];
    free(old);
    return true;
}

/* A new one has seen nothing. NULL without memory. */
static struct outcome *find_or_add(struct lookahead *lookahead, uint64_t key) {
    if (lookahead->count >= lookahead->capacity / 4 * 3 && !rebuild(lookahead)) {
        lookahead->has_failed = true;
        return NULL;
    }
    struct outcome *outcome = slot_of(lookahead, key);
    lookahead->count += outcome->key == 0;
    outcome->key = key;
    return outcome;
}

static uint64_t key_of(const struct profile *stacks, const uint64_t *words, size_t size) {
    const char *instance = profile_metadata(stacks)->instance;
    return hash_word(hash_bytes(instance, strlen(instance)) ^ hash_bytes(words, size)) | 1ull << 63;
}

static uint64_t key_of_wait(const struct profile *stacks, const struct log_tables *tables,
                            const struct sample_row *row) {
    const char *event = tables->events[row->event].metadata.event;
    uint64_t words[] = {hash_bytes(event, strlen(event)), (uint64_t)row->time,
                        tables->threads[row->thread].id, tables->threads[row->peer].id};
    return key_of(stacks, words, sizeof words);
}

static uint64_t key_of_request(const struct profile *stacks, struct trace_id trace, uint64_t id) {
    uint64_t words[] = {trace.high, trace.low, id};
    return key_of(stacks, words, sizeof words);
}

static bool follows_waits(const struct lookahead *lookahead) {
    return lookahead->aims.joins_waits || lookahead->aims.longer_than > 0;
}

static bool is_piece(const struct log_tables *tables, const struct sample_row *row,
                     struct time_range window) {
    return row_crosses(row, window) && !(tables->events[row->event].traits & TRAIT_SNAPSHOT);
}

/* A window can be given twice, or as both its journal and its file. */
static bool is_new(struct lookahead *lookahead, const struct profile *stacks, const char *event) {
    const struct metadata *metadata = profile_metadata(stacks);
    if (metadata->merged > 0 || !*metadata->instance)
        return true;
    uint64_t words[] = {hash_bytes(event, strlen(event)), (uint64_t)metadata->start};
    struct outcome *noted = find_or_add(lookahead, key_of(stacks, words, sizeof words));
    if (!noted || noted->seen_until > 0)
        return false;
    noted->seen_until = metadata->end;
    return true;
}

static void note_waits(struct lookahead *lookahead, const struct sample_log *log) {
    const struct profile *stacks = sample_log_stacks(log);
    struct log_tables tables = sample_log_tables(log);
    struct time_range window = times_of(profile_metadata(stacks));
    if (!follows_waits(lookahead))
        return;
    bool is_wanted[LOG_MOST_EVENTS] = {false};
    for (size_t id = 0; id < tables.event_count; id++)
        is_wanted[id] = is_new(lookahead, stacks, tables.events[id].metadata.event);
    for (const struct sample_row *row = tables.rows; row < tables.rows + tables.row_count; row++) {
        struct outcome *wait = is_wanted[row->event] && is_piece(&tables, row, window)
                                   ? find_or_add(lookahead, key_of_wait(stacks, &tables, row))
                                   : NULL;
        if (!wait)
            continue;
        wait->duration = later(wait->duration, row->duration);
        wait->weight = saturating_add(wait->weight, row_share(row, window, lookahead->aims.range));
        if (window.end >= wait->seen_until) {
            wait->seen_until = window.end;
            wait->continues = row->flags & ROW_CONTINUES;
        }
    }
}

static void note_requests(struct lookahead *lookahead, const struct sample_log *log,
                          int64_t begun_before) {
    const struct profile *stacks = sample_log_stacks(log);
    struct log_tables tables = sample_log_tables(log);
    for (size_t i = 0; lookahead->aims.finds_requests && i < tables.request_count; i++) {
        const struct log_request *request = &tables.requests[i];
        struct outcome *outcome =
            request->start < begun_before
                ? find_or_add(lookahead, key_of_request(stacks, request->trace, request->id))
                : NULL;
        if (!outcome)
            continue;
        outcome->start = request->start;
        outcome->duration = request->duration;
        outcome->seen_until = profile_metadata(stacks)->end;
        outcome->name = profile_intern_text(lookahead->names, profile_text(stacks, request->name),
                                            profile_text_size(stacks, request->name));
        lookahead->has_failed |= outcome->name == PROFILE_NONE;
    }
}

static bool take_ahead(void *context, struct sample_log *log, struct error *error) {
    struct lookahead *lookahead = context;
    struct input *input = lookahead->input;
    struct time_range window = times_of(profile_metadata(sample_log_stacks(log)));
    if (sample_log_tables(log).has_times &&
        !input_is_stray_merge(input, profile_metadata(sample_log_stacks(log)))) {
        note_waits(lookahead, log);
        note_requests(lookahead, log, time_after(window.start, MILLISECOND));
    }
    input->is_unordered |= window.start < input->scouted.start;
    input->scouted = (struct time_range){window.start, later(window.end, input->scouted.end)};
    bool is_first = lookahead->logs_in_input++ == 0;
    if (!input->is_window)
        input->start = is_first ? window.start : earlier(input->start, window.start);
    /* Its turn comes soon, so a little memory saves reading it twice. */
    bool is_kept = is_first && window.start < lookahead->aims.range.end &&
                   lookahead->list->kept_bytes + sample_log_memory(log) < MOST_KEPT_BYTES;
    input_keep(lookahead->list, input, is_kept ? log : NULL);
    if (!is_kept)
        sample_log_destroy(log);
    return !lookahead->has_failed || fail(error, "out of memory");
}

static bool wants_ahead(void *context, const struct metadata *header) {
    struct lookahead *lookahead = context;
    struct time_range range = lookahead->aims.range;
    bool is_wanted = lookahead->input->is_window || !input_can_skip(lookahead->input, header) ||
                     (header->end >= range.start && header->start - FARTHEST < range.end);
    lookahead->has_skipped |= !is_wanted;
    return is_wanted;
}

/* Damage is reported if the query comes to the input itself. */
static void read_ahead(struct lookahead *lookahead, struct input *input) {
    struct error error;
    lookahead->input = input;
    lookahead->logs_in_input = 0;
    lookahead->has_skipped = false;
    input->is_scouted = true;
    struct reading reading = {.event = lookahead->aims.event,
                              .take_log = take_ahead,
                              .wants = wants_ahead,
                              .context = lookahead};
    if (!input_read(lookahead->list, input, reading, &error)) {
        input_keep(lookahead->list, input, NULL);
        lookahead->has_failed |= error_is_out_of_memory(&error);
    } else if (lookahead->has_skipped) {
        input_keep(lookahead->list, input, NULL);
    }
}

struct lookahead *lookahead_create(struct lookahead_aims aims, struct input_list *list,
                                   struct error *error) {
    struct lookahead *lookahead = malloc(sizeof *lookahead);
    if (!lookahead) {
        fail(error, "out of memory");
        return NULL;
    }
    *lookahead = (struct lookahead){.aims = aims, .list = list, .names = profile_create()};
    lookahead->has_failed = !lookahead->names || !rebuild(lookahead);
    bool is_good = true;
    for (size_t i = 0; is_good && !lookahead->has_failed && i < list->count; i++)
        if (!list->inputs[i].is_window && (is_good = input_spool(&list->inputs[i], error)))
            read_ahead(lookahead, &list->inputs[i]);
    if (is_good && (!lookahead->has_failed || fail(error, "out of memory")))
        return lookahead;
    lookahead_destroy(lookahead);
    return NULL;
}

void lookahead_destroy(struct lookahead *lookahead) {
    if (!lookahead)
        return;
    profile_destroy(lookahead->names);
    free(lookahead->outcomes);
    free(lookahead);
}

static struct outcome *wait_of(const struct lookahead *lookahead, const struct part *part,
                               const struct sample_row *row) {
    if (!follows_waits(lookahead) || !is_piece(&part->tables, row, part->window))
        return NULL;
    struct outcome *wait = slot_of(lookahead, key_of_wait(part->stacks, &part->tables, row));
    return wait->key ? wait : NULL;
}

static const struct outcome *request_of(const struct lookahead *lookahead, const struct part *part,
                                        uint32_t id) {
    const struct log_span *span = &part->tables.spans[id];
    const struct outcome *request =
        slot_of(lookahead, key_of_request(part->stacks, span->trace, span->request));
    return request->key ? request : NULL;
}

/* Whether the window that starts at `next` may tell more of the row. All before `reached` is read.
 */
static bool is_open(const struct lookahead *lookahead, const struct part *part,
                    const struct sample_row *row, int64_t reached, int64_t next) {
    const struct lookahead_aims *aims = &lookahead->aims;
    bool is_near = next - part->window.end < FARTHEST;
    if (is_near && aims->finds_requests && row->span && row->weight > 0 &&
        !request_of(lookahead, part, row->span))
        return true;
    const struct outcome *wait = wait_of(lookahead, part, row);
    if (!wait || !wait->continues || wait->seen_until < reached)
        return false;
    return wait->duration < aims->longer_than || (aims->joins_waits && wait->weight > 0 &&
                                                  is_near && next - MEMORY / 2 < aims->range.end);
}

/* Returns the time up to which the process's windows have been read. */
static int64_t follow_open_rows(struct lookahead *lookahead, const struct input *input,
                                const struct part *part) {
    int64_t reached = part->window.end;
    size_t at = 0;
    for (struct input *next = input->next_log; next && !lookahead->has_failed;
         next = next->next_log) {
        while (at < part->row_count &&
               !is_open(lookahead, part, &part->rows[at], reached, next->start))
            at++;
        if (at == part->row_count)
            break;
        if (!next->is_scouted)
            read_ahead(lookahead, next);
        reached = later(reached, next->scouted.end);
    }
    return reached;
}

static void complete_wait(const struct lookahead *lookahead, struct outcome *wait,
                          struct sample_row *row, int64_t reached) {
    row->duration = wait->duration;
    if (!lookahead->aims.joins_waits)
        return;
    /* One that ended before the next window's first look has no row there. */
    bool continues = wait->continues && wait->seen_until >= reached;
    row->flags = (uint8_t)((row->flags & ~ROW_CONTINUES) | (continues ? ROW_CONTINUES : 0) |
                           (wait->is_listed ? ROW_RESUMED : 0));
    row->weight = wait->weight;
    wait->is_listed |= wait->weight > 0;
    wait->weight = 0;
}

static bool complete_requests(const struct lookahead *lookahead, struct part *part) {
    if (!(part->requests = calloc(part->tables.span_count, sizeof *part->requests)))
        return false;
    for (uint32_t id = 1; id < part->tables.span_count; id++) {
        const struct outcome *found = request_of(lookahead, part, id);
        if (!found)
            continue;
        uint32_t name = profile_intern_text(sample_log_stacks(part->log),
                                            profile_text(lookahead->names, found->name),
                                            profile_text_size(lookahead->names, found->name));
        if (name == PROFILE_NONE)
            return false;
        const struct log_span *span = &part->tables.spans[id];
        part->requests[id] =
            (struct log_request){span->trace, span->request, found->start, found->duration, name};
    }
    return true;
}

bool lookahead_complete(struct lookahead *lookahead, struct input *input, struct part *part) {
    if (!part->tables.has_times)
        return true;
    lookahead->forget_before = later(earlier(part->horizon, part->window.start), MEMORY) - MEMORY;
    if (!input->is_scouted)
        note_waits(lookahead, part->log);
    note_requests(lookahead, part->log, INT64_MAX);
    int64_t reached = follow_open_rows(lookahead, input, part);
    if (lookahead->has_failed)
        return false;
    for (struct sample_row *row = part->rows; row < part->rows + part->row_count; row++) {
        struct outcome *wait = wait_of(lookahead, part, row);
        if (wait)
            complete_wait(lookahead, wait, row, reached);
    }
    return !lookahead->aims.finds_requests || complete_requests(lookahead, part);
}
