#include "cli/profiles/growth.h"

#include "output/samples/fold.h"
#include "support/clock.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SNAPSHOTS = 48,
    SEGMENTS = 4,
};

/* Growth must beat sampling noise by this many standard deviations, and be this share of all. */
#define NOISE_DEVIATIONS 3
#define LEAST_SHARE 0.005

struct level {
    uint32_t node;
    uint64_t weight;
};

struct snapshot {
    int64_t time;
    uint64_t total;
    struct level *levels; /* in order of node */
    size_t count;
    size_t next; /* the level that the judging has come to */
};

struct process {
    char instance[sizeof((struct metadata *)0)->instance];
    int64_t interval;
    size_t seen;
    size_t stride;       /* every so many snapshots are kept, and the newest */
    bool has_extra_last; /* which the next one replaces */
    struct snapshot snapshots[MOST_SNAPSHOTS];
    size_t count;
};

struct growth {
    struct profile *stacks;
    struct process *processes;
    size_t process_count, process_capacity;
    struct growing_stack *growing;
    size_t growing_count, growing_capacity;
};

struct growth *growth_create(void) {
    struct growth *growth = calloc(1, sizeof *growth);
    if (growth && (growth->stacks = profile_create()))
        return growth;
    free(growth);
    return NULL;
}

void growth_destroy(struct growth *growth) {
    if (!growth)
        return;
    for (size_t i = 0; i < growth->process_count; i++)
        for (size_t j = 0; j < growth->processes[i].count; j++)
            free(growth->processes[i].snapshots[j].levels);
    profile_destroy(growth->stacks);
    free(growth->processes);
    free(growth->growing);
    free(growth);
}

static struct process *find_process(struct growth *growth, const struct metadata *metadata) {
    for (size_t i = growth->process_count; i-- > 0;)
        if (strcmp(growth->processes[i].instance, metadata->instance) == 0)
            return &growth->processes[i];
    if (!array_reserve(&growth->processes, &growth->process_capacity, growth->process_count + 1,
                       sizeof(struct process)))
        return NULL;
    struct process *process = &growth->processes[growth->process_count++];
    *process = (struct process){.interval = metadata->interval, .stride = 1};
    memcpy(process->instance, metadata->instance, sizeof process->instance);
    return process;
}

static void make_room(struct process *process) {
    if (process->has_extra_last)
        free(process->snapshots[--process->count].levels);
    if (process->count == MOST_SNAPSHOTS) {
        for (size_t i = 0; i < MOST_SNAPSHOTS; i += 2) {
            free(process->snapshots[i + 1].levels);
            process->snapshots[i / 2] = process->snapshots[i];
        }
        process->count /= 2;
        process->stride *= 2;
    }
    process->has_extra_last = process->seen++ % process->stride != 0;
}

static int compare_levels(const void *first, const void *second) {
    const struct level *a = first, *b = second;
    return (a->node > b->node) - (a->node < b->node);
}

static void sum_repeats(struct snapshot *snapshot) {
    qsort(snapshot->levels, snapshot->count, sizeof(struct level), compare_levels);
    size_t kept = 0;
    for (size_t i = 0; i < snapshot->count; i++)
        if (kept > 0 && snapshot->levels[kept - 1].node == snapshot->levels[i].node)
            snapshot->levels[kept - 1].weight += snapshot->levels[i].weight;
        else
            snapshot->levels[kept++] = snapshot->levels[i];
    snapshot->count = kept;
    struct level *fitted = realloc(snapshot->levels, (kept + 1) * sizeof(struct level));
    snapshot->levels = fitted ? fitted : snapshot->levels;
}

bool growth_add(struct growth *growth, const struct part *part) {
    struct process *process = find_process(growth, &part->event->metadata);
    if (!process)
        return false;
    make_room(process);
    struct snapshot *snapshot = &process->snapshots[process->count++];
    *snapshot = (struct snapshot){.time = part->window.end,
                                  .total = part->event->unfiltered,
                                  .levels = calloc(part->row_count + 1, sizeof(struct level))};
    /* A leak is the same one in whichever thread, tier or request it grows. */
    struct spelling spelling = {.lines = part->spelling.lines,
                                .no_native = part->spelling.no_native};
    struct speller *speller =
        snapshot->levels ? speller_create(part->log, spelling, growth->stacks) : NULL;
    for (; speller && snapshot->count < part->row_count; snapshot->count++) {
        struct sample_row row = part->rows[snapshot->count];
        row.labels = PROFILE_ROOT;
        snapshot->levels[snapshot->count] =
            (struct level){speller_place(speller, &row), row.weight};
    }
    bool is_whole = speller && !speller_has_failed(speller);
    speller_destroy(speller);
    if (is_whole)
        sum_repeats(snapshot);
    return is_whole;
}

/* Nodes must be asked for in rising order. */
static uint64_t level_of(struct snapshot *snapshot, uint32_t node) {
    while (snapshot->next < snapshot->count && snapshot->levels[snapshot->next].node < node)
        snapshot->next++;
    const struct level *level = &snapshot->levels[snapshot->next];
    return snapshot->next < snapshot->count && level->node == node ? level->weight : 0;
}

/* How far the floors rose; 0 if not steadily. A leak may begin only in the second half. */
static uint64_t steady_rise(const uint64_t *series, size_t count) {
    size_t segments = smaller(count, SEGMENTS);
    uint64_t first = 0, previous = 0;
    for (size_t segment = 0; segment < segments; segment++) {
        uint64_t floor = UINT64_MAX;
        for (size_t i = segment * count / segments; i < (segment + 1) * count / segments; i++)
            floor = series[i] < floor ? series[i] : floor;
        bool is_yet_to_begin = floor == 0 && previous == 0 && segment + 2 < segments;
        if (segment > 0 && floor <= previous && !is_yet_to_begin)
            return 0;
        first = segment == 0 ? floor : first;
        previous = floor;
    }
    return previous - first;
}

static bool note_growing(struct growth *growth, struct growing_stack found) {
    for (size_t i = 0; i < growth->growing_count; i++) {
        struct growing_stack *known = &growth->growing[i];
        if (known->node != found.node)
            continue;
        *known = (struct growing_stack){found.node, known->first + found.first,
                                        known->last + found.last, known->per_hour + found.per_hour};
        return true;
    }
    if (!array_reserve(&growth->growing, &growth->growing_capacity, growth->growing_count + 1,
                       sizeof found))
        return false;
    growth->growing[growth->growing_count++] = found;
    return true;
}

static int compare_times(const void *first, const void *second) {
    const struct snapshot *a = first, *b = second;
    return (a->time > b->time) - (a->time < b->time);
}

static bool judge(struct growth *growth, struct process *process) {
    qsort(process->snapshots, process->count, sizeof(struct snapshot), compare_times);
    const struct snapshot *last = &process->snapshots[process->count - 1];
    double hours = (double)later(last->time - process->snapshots[0].time, 1) / (3600.0 * SECOND);
    for (const struct level *level = last->levels; level < last->levels + last->count; level++) {
        uint64_t series[MOST_SNAPSHOTS] = {0};
        for (size_t i = 0; i < process->count; i++)
            series[i] = level_of(&process->snapshots[i], level->node);
        double rise = (double)steady_rise(series, process->count);
        double noise = NOISE_DEVIATIONS * sqrt((double)level->weight * (double)process->interval);
        struct growing_stack found = {level->node, series[0], level->weight,
                                      ((double)level->weight - (double)series[0]) / hours};
        if (rise > fmax(noise, LEAST_SHARE * (double)last->total) && found.per_hour > 0 &&
            !note_growing(growth, found))
            return false;
    }
    return true;
}

static int compare_rates(const void *first, const void *second) {
    const struct growing_stack *a = first, *b = second;
    return (a->per_hour < b->per_hour) - (a->per_hour > b->per_hour);
}

bool growth_finish(struct growth *growth, struct growth_report *report) {
    *report = (struct growth_report){.stacks = growth->stacks};
    for (size_t i = 0; i < growth->process_count; i++) {
        struct process *process = &growth->processes[i];
        report->snapshots = larger(report->snapshots, process->seen);
        if (process->count >= GROWTH_FEWEST_SNAPSHOTS && !judge(growth, process))
            return false;
    }
    if (growth->growing_count > 1)
        qsort(growth->growing, growth->growing_count, sizeof *growth->growing, compare_rates);
    report->growing = growth->growing;
    report->count = growth->growing_count;
    return true;
}
