#include "output/samples/thinning.h"

#include "support/clock.h"

#include <stdlib.h>
#include <string.h>

enum step {
    TO_TENTHS,
    TO_SECONDS,
    TO_TEN_SECONDS,
    TO_MINUTES,
    NO_TIMES,
    NO_SPANS,
    NO_UNSPELLED_THREADS,
    NO_LONG_WAITS,
    NO_NAMES,
    NO_STACKS,
};

static const struct {
    int64_t grain; /* rows are joined within spans of this length; 0 for the whole log */
    const char *notice;
} steps[] = {
#define JOINED "to stay under the memory limit, samples were joined: the sums are exact, but "
    [TO_TENTHS] = {100 * MILLISECOND, JOINED "times are good only to 100 ms"},
    [TO_SECONDS] = {SECOND, JOINED "times are good only to 1 s"},
    [TO_TEN_SECONDS] = {10 * SECOND, JOINED "times are good only to 10 s"},
    [TO_MINUTES] = {60 * SECOND, JOINED "times are good only to 1 min"},
    [NO_TIMES] = {0, JOINED "only the longest waits kept their times"},
    [NO_SPANS] = {0, JOINED "only the longest waits kept their times and spans"},
    [NO_UNSPELLED_THREADS] = {0, JOINED "only the longest waits kept their times and threads"},
    [NO_LONG_WAITS] = {0, JOINED "times, spans and threads were lost"},
    [NO_NAMES] = {0, JOINED "times, spans, threads and labels were lost"},
    [NO_STACKS] = {0, JOINED "times, spans, threads, labels and some stacks were lost"},
};

enum {
    RANK_COUNT = 128,
    /* One row in this many may be spared. */
    SPARED_SHARE = 4,
    KEY_OFFSET = offsetof(struct sample_row, stack),
    KEY_SIZE = offsetof(struct sample_row, flags) - KEY_OFFSET,
};

/* Higher for a row that is more worth keeping; 0 if it is no single wait. */
static unsigned rank_of(const struct log_tables *tables, const struct sample_row *row) {
    if (row->duration <= 0 || row->flags & ROW_JOINED)
        return 0;
    bool is_pause = tables->events[row->event].traits & TRAIT_DETAIL_ONLY;
    /* A pause holds every thread, so it counts as a wait that is a thousand times as long. */
    return 64 - __builtin_clzll((uint64_t)row->duration) + (is_pause ? 10 : 0);
}

/* Moves the rows that stay as they are to the front, and returns their number. */
static size_t spare_longest(const struct log_tables *tables, struct sample_row *rows,
                            size_t count) {
    size_t ranked[RANK_COUNT] = {0};
    for (size_t i = 0; i < count; i++)
        ranked[rank_of(tables, &rows[i])]++;
    size_t room = count / SPARED_SHARE, spared = 0;
    unsigned least = RANK_COUNT - 1;
    for (; least > 1 && ranked[least] <= room; least--)
        room -= ranked[least];
    for (size_t i = 0; i < count; i++) {
        unsigned rank = rank_of(tables, &rows[i]);
        if (rank < least || (rank == least && room == 0))
            continue;
        room -= rank == least;
        struct sample_row row = rows[i];
        rows[i] = rows[spared];
        rows[spared++] = row;
    }
    return spared;
}

static void blur(struct sample_row *row, enum step step, struct spelling spelling) {
    if (step >= NO_SPANS)
        row->span = row->peer = 0;
    if (step >= (spelling.threads ? NO_NAMES : NO_UNSPELLED_THREADS))
        row->thread = 0;
    if (step >= NO_NAMES)
        row->labels = 0;
}

static int compare_keys(const struct sample_row *a, const struct sample_row *b) {
    int order = memcmp((const char *)a + KEY_OFFSET, (const char *)b + KEY_OFFSET, KEY_SIZE);
    return order ? order : (a->flags & ROW_PINNED) - (b->flags & ROW_PINNED);
}

static int compare_rows(const void *left, const void *right) {
    const struct sample_row *a = left, *b = right;
    int order = compare_keys(a, b);
    return order ? order : (a->time > b->time) - (a->time < b->time);
}

static void join(struct sample_row *sum, const struct sample_row *later, bool has_times) {
    sum->weight = saturating_add(sum->weight, later->weight);
    if (!has_times)
        return;
    int64_t reach = (int64_t)((uint64_t)later->time - sum->time + later->duration);
    sum->duration = reach > sum->duration ? reach : sum->duration;
    sum->flags = (sum->flags & ROW_PINNED) | ROW_JOINED;
}

static size_t join_rows(const struct log_tables *tables, struct sample_row *rows, size_t count,
                        enum step step) {
    size_t first = step < NO_LONG_WAITS ? spare_longest(tables, rows, count) : 0;
    for (size_t i = first; i < count; i++) {
        blur(&rows[i], step, tables->spelling);
        if (step == NO_STACKS && i >= count / 2) {
            rows[i].stack = PROFILE_OVERFLOW;
            rows[i].state = THREAD_STATE_NONE;
            rows[i].flags &= ~ROW_PINNED;
        }
    }
    qsort(rows + first, count - first, sizeof *rows, compare_rows);
    int64_t grain = steps[step].grain;
    size_t kept = first;
    for (size_t i = first; i < count; i++) {
        if (kept > first && compare_keys(&rows[kept - 1], &rows[i]) == 0 &&
            (grain == 0 || rows[kept - 1].time / grain == rows[i].time / grain))
            join(&rows[kept - 1], &rows[i], tables->has_times);
        else
            rows[kept++] = rows[i];
    }
    return kept;
}

size_t thin_rows(struct thinning *thinning, const struct log_tables *tables,
                 struct sample_row *rows, size_t goal, enum thinning_depth deepest) {
    static const enum step last_steps[] = {
        [THIN_DETAILS] = NO_UNSPELLED_THREADS, [THIN_NAMES] = NO_NAMES, [THIN_STACKS] = NO_STACKS};
    enum step last = last_steps[deepest];
    size_t count = tables->row_count;
    enum step step = smaller(larger(thinning->step, tables->has_times ? 0 : NO_SPANS), last);
    while ((count = join_rows(tables, rows, count, step)) > goal && step < last)
        step++;
    thinning->step = larger(thinning->step, step);
    return count;
}

void thinning_describe(const struct thinning *thinning, bool has_times, struct metadata *metadata) {
    if (has_times || thinning->step >= NO_NAMES)
        metadata_set(metadata, "notice.thinned", steps[thinning->step].notice);
}
