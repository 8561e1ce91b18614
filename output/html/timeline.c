#include "output/html/timeline.h"

#include "output/html/encoding.h"
#include "output/profile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Past either limit, steps are joined. A day of one-minute windows fits with 8,000 stacks each. */
enum {
    MAX_STEPS = 4096,
    MAX_BYTES = 32 << 20,
};

static const int64_t nanos_per_milli = 1000000;
static const int64_t first_grain = 15000000000;

struct entry {
    uint64_t count;
    uint32_t node;
};

struct step {
    int64_t start;
    int64_t end;
    size_t windows;
    char *counts; /* packed pairs: the distance from the previous node, and a count */
    size_t size;
};

struct html_timeline {
    struct step *steps;
    size_t step_count;
    size_t step_capacity;
    size_t bytes;
    /* Windows that start within the same multiple of this time share a step; 0 at first. */
    int64_t grain;

    /* The counts of the step being made. */
    struct entry *entries;
    size_t entry_count;
    size_t entry_capacity;
    struct step window;
    bool failed;
};

struct html_timeline *html_timeline_create(void) {
    return calloc(1, sizeof(struct html_timeline));
}

void html_timeline_destroy(struct html_timeline *timeline) {
    if (!timeline)
        return;
    for (size_t i = 0; i < timeline->step_count; i++)
        free(timeline->steps[i].counts);
    free(timeline->steps);
    free(timeline->entries);
    free(timeline);
}

void html_timeline_add(struct html_timeline *timeline, uint32_t node, uint64_t count) {
    if (count == 0 || timeline->failed)
        return;
    if (array_reserve(&timeline->entries, &timeline->entry_capacity, timeline->entry_count + 1,
                      sizeof(struct entry)))
        timeline->entries[timeline->entry_count++] = (struct entry){count, node};
    else
        timeline->failed = true;
}

static int by_node(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    return (a->node > b->node) - (a->node < b->node);
}

static int by_start(const void *left, const void *right) {
    const struct step *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Moves the entries into `step`. */
static void pack_entries(struct html_timeline *timeline, struct step *step) {
    struct entry *entries = timeline->entries;
    if (timeline->entry_count > 1)
        qsort(entries, timeline->entry_count, sizeof *entries, by_node);
    struct buffer packed = {0};
    uint32_t previous = 0;
    for (size_t i = 0; i < timeline->entry_count;) {
        uint32_t node = entries[i].node;
        uint64_t count = 0;
        for (; i < timeline->entry_count && entries[i].node == node; i++)
            count = saturating_add(count, entries[i].count);
        html_pack_number(&packed, node - previous);
        html_pack_number(&packed, count);
        previous = node;
    }
    timeline->entry_count = 0;
    /* A copy, since a buffer has room to spare. */
    step->counts = packed.failed ? NULL : strdup(packed.size ? packed.data : "");
    step->size = step->counts ? packed.size : 0;
    timeline->failed |= !step->counts;
    timeline->bytes += step->size;
    buffer_free(&packed);
}

/* Moves the counts of `step` to the entries. */
static void unpack_entries(struct html_timeline *timeline, struct step *step) {
    uint32_t node = 0;
    for (const char *cursor = step->counts; cursor && *cursor;) {
        node += html_unpack_number(&cursor);
        html_timeline_add(timeline, node, html_unpack_number(&cursor));
    }
    timeline->bytes -= step->size;
    free(step->counts);
}

static struct step join_steps(struct html_timeline *timeline, struct step *steps, size_t count) {
    if (count == 1)
        return steps[0];
    struct step joined = {.start = steps[0].start, .end = steps[0].end};
    for (size_t i = 0; i < count; i++) {
        if (steps[i].end > joined.end)
            joined.end = steps[i].end;
        joined.windows += steps[i].windows;
        unpack_entries(timeline, &steps[i]);
    }
    pack_entries(timeline, &joined);
    return joined;
}

static void sort_and_apply_grain(struct html_timeline *timeline) {
    struct step *steps = timeline->steps;
    int64_t grain = timeline->grain;
    if (timeline->step_count < 2)
        return;
    qsort(steps, timeline->step_count, sizeof *steps, by_start);
    if (grain == 0)
        return;
    size_t kept = 0;
    for (size_t first = 0, next = 0; first < timeline->step_count; first = next) {
        while (next < timeline->step_count &&
               steps[next].start / grain == steps[first].start / grain)
            next++;
        steps[kept++] = join_steps(timeline, &steps[first], next - first);
    }
    timeline->step_count = kept;
}

static bool exceeds(const struct html_timeline *timeline, size_t steps, size_t bytes) {
    return timeline->step_count > steps || (timeline->step_count > 1 && timeline->bytes > bytes);
}

/* Leaves a quarter of the room free, so that the next window does not need this again. */
static void coarsen(struct html_timeline *timeline) {
    sort_and_apply_grain(timeline);
    while (exceeds(timeline, MAX_STEPS / 4 * 3, MAX_BYTES / 4 * 3) &&
           timeline->grain < INT64_MAX / 2) {
        timeline->grain = timeline->grain ? timeline->grain * 2 : first_grain;
        sort_and_apply_grain(timeline);
    }
}

static void end_window(struct html_timeline *timeline) {
    if (timeline->window.windows == 0 || timeline->failed)
        return;
    if (!array_reserve(&timeline->steps, &timeline->step_capacity, timeline->step_count + 1,
                       sizeof(struct step))) {
        timeline->failed = true;
        return;
    }
    pack_entries(timeline, &timeline->window);
    timeline->steps[timeline->step_count++] = timeline->window;
    timeline->window = (struct step){0};
    if (exceeds(timeline, MAX_STEPS, MAX_BYTES))
        coarsen(timeline);
}

void html_timeline_begin_window(struct html_timeline *timeline, int64_t start, int64_t end) {
    end_window(timeline);
    timeline->window = (struct step){.start = start, .end = end, .windows = 1};
}

static void scale_entries(struct html_timeline *timeline, uint64_t factor) {
    for (size_t i = 0; i < timeline->entry_count; i++) {
        uint64_t *count = &timeline->entries[i].count;
        if (__builtin_mul_overflow(*count, factor, count))
            *count = UINT64_MAX;
    }
}

static void scale_step(struct html_timeline *timeline, struct step *step, uint64_t factor) {
    unpack_entries(timeline, step);
    scale_entries(timeline, factor);
    pack_entries(timeline, step);
}

void html_timeline_scale(struct html_timeline *timeline, uint64_t factor) {
    /* The current window's counts wait here while the steps use the entries. */
    struct step current = {0};
    scale_entries(timeline, factor);
    pack_entries(timeline, &current);
    for (size_t i = 0; i < timeline->step_count; i++)
        scale_step(timeline, &timeline->steps[i], factor);
    unpack_entries(timeline, &current);
}

static void append_step(const struct step *step, const uint32_t *page_ids, size_t node_count,
                        struct buffer *out) {
    buffer_printf(out, "{\"start\":%" PRId64 ",\"end\":%" PRId64 ",\"windows\":%zu,\"counts\":\"",
                  step->start / nanos_per_milli, step->end / nanos_per_milli, step->windows);
    uint32_t node = 0, previous_id = 0;
    uint64_t total = 0;
    for (const char *cursor = step->counts; *cursor;) {
        node += html_unpack_number(&cursor);
        uint64_t count = html_unpack_number(&cursor);
        if (node >= node_count || page_ids[node] == 0)
            continue;
        html_pack_number(out, page_ids[node] - previous_id);
        html_pack_number(out, count);
        previous_id = page_ids[node];
        total = saturating_add(total, count);
    }
    buffer_printf(out, "\",\"total\":%" PRIu64 "}", total);
}

bool html_timeline_append(struct html_timeline *timeline, const uint32_t *page_ids,
                          size_t node_count, struct buffer *out) {
    end_window(timeline);
    sort_and_apply_grain(timeline);
    if (timeline->failed)
        return false;
    buffer_append_byte(out, '[');
    for (size_t i = 0; i < timeline->step_count; i++) {
        buffer_append_text(out, i ? ",\n" : "\n");
        append_step(&timeline->steps[i], page_ids, node_count, out);
    }
    buffer_append_byte(out, ']');
    return true;
}
