#include "cli/profiles/requests/census.h"

#include "cli/profiles/query/filter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What one window knows of a name's bucket. */
struct tally_line {
    uint32_t name, bucket;
    struct bucket_sum counted; /* by the histogram */
    struct bucket_sum listed;  /* the requests that have samples, and so a time */
    double in_range, kept;     /* of those: ended in the range; and passed the filters too */
};

uint32_t census_text(struct census *census, const struct part *part, uint32_t text) {
    return profile_intern_text(census->texts, profile_text(part->stacks, text),
                               profile_text_size(part->stacks, text));
}

bool request_ends_in_range(const struct part *part, const struct log_request *request) {
    int64_t end = time_after(request->start, request->duration);
    return end >= part->range.start && end < part->range.end;
}

static struct name_census *find_name(struct census *census, const struct part *part,
                                     uint32_t text) {
    uint32_t id = census_text(census, part, text);
    return id != PROFILE_NONE && array_grow_zeroed(&census->names, &census->name_count, id + 1,
                                                   sizeof *census->names)
               ? &census->names[id]
               : NULL;
}

static void note_if_slowest(struct name_census *name, const struct log_request *request) {
    size_t at = name->slowest_count;
    while (at > 0 && name->slowest[at - 1].duration < request->duration)
        at--;
    if (at == SLOWEST_KEPT)
        return;
    name->slowest_count = smaller(name->slowest_count + 1, SLOWEST_KEPT);
    memmove(&name->slowest[at + 1], &name->slowest[at],
            (name->slowest_count - 1 - at) * sizeof *name->slowest);
    name->slowest[at] = *request;
}

static int compare_lines(const void *first, const void *second) {
    const struct tally_line *a = first, *b = second;
    return a->name != b->name ? (a->name > b->name) - (a->name < b->name)
                              : (a->bucket > b->bucket) - (a->bucket < b->bucket);
}

static void join_lines(struct tally_line *sum, const struct tally_line *line) {
    sum->counted.count += line->counted.count;
    sum->counted.duration += line->counted.duration;
    sum->listed.count += line->listed.count;
    sum->listed.duration += line->listed.duration;
    sum->in_range += line->in_range;
    sum->kept += line->kept;
}

static double time_share(const struct part *part) {
    struct time_range kept = time_range_overlap(part->window, part->range);
    return part->window.end > part->window.start
               ? fmax((double)(kept.end - kept.start), 0) /
                     (double)(part->window.end - part->window.start)
               : 1;
}

static int64_t mean_duration(struct bucket_sum sum) {
    return sum.count > 0 ? (int64_t)fmin(sum.duration / sum.count, (double)(INT64_MAX / 2)) : 0;
}

/* A bucket's requests all have the same chance of a sample, so those without one are taken to fall
 * in the range as often as those with one do. `prior` is that share for a bucket with none. */
static struct bucket_sum selected_of(const struct tally_line *line, double prior,
                                     const struct part *part, const struct selection *selection) {
    struct bucket_sum whole = part->tables.duration_count_count > 0 ? line->counted : line->listed;
    struct log_request unlisted = {.name = line->name, .duration = mean_duration(whole)};
    double share = time_share(part), selected = line->kept;
    if (share >= 1 && line->in_range == line->listed.count && line->kept == line->listed.count &&
        filter_keeps_request(part, selection, &unlisted))
        return whole;
    if (filter_keeps_request(part, selection, &unlisted))
        selected += fmax(whole.count - line->listed.count, 0) * (line->in_range + prior) /
                    (line->listed.count + 1);
    if (selected > 0 && whole.count == 0 && share < 1)
        return whole; /* stored times are rounded, so the histogram has it in the next bucket */
    return (struct bucket_sum){
        selected, selected * (double)mean_duration(whole.count > 0 ? whole : line->listed)};
}

/* Of the name's requests without a sample, the share in the range: that of their like with one. The
 * time's share would be wrong wherever the load changes. */
static double estimate_share(const struct tally_line *lines, size_t count,
                             const struct part *part) {
    double in_range = time_share(part), listed = 1;
    for (size_t i = 0; time_share(part) < 1 && i < count && lines[i].name == lines->name; i++)
        if (2 * lines[i].listed.count <= lines[i].counted.count) {
            in_range += lines[i].in_range;
            listed += lines[i].listed.count;
        }
    return in_range / listed;
}

static bool add_line(struct census *census, const struct tally_line *line, double prior,
                     const struct part *part, const struct selection *selection) {
    struct bucket_sum sum = selected_of(line, prior, part, selection);
    if (sum.count <= 0)
        return true;
    struct name_census *name = find_name(census, part, line->name);
    uint32_t bucket = (uint32_t)smaller(line->bucket, duration_bucket(INT64_MAX));
    if (!name ||
        !array_grow_zeroed(&name->buckets, &name->bucket_count, bucket + 1, sizeof *name->buckets))
        return false;
    name->buckets[bucket].count += sum.count;
    name->buckets[bucket].duration += sum.duration;
    name->all.count += sum.count;
    name->all.duration += sum.duration;
    census->is_estimate |= time_share(part) < 1 && line->counted.count > line->listed.count;
    return true;
}

static bool list_requests(struct census *census, const struct part *part,
                          const struct selection *selection, struct tally_line *lines) {
    for (size_t i = 0; i < part->tables.request_count; i++) {
        const struct log_request *request = &part->tables.requests[i];
        /* A log repeats an earlier window's request for the sake of its later samples. */
        if (time_after(request->start, request->duration) < part->window.start)
            continue;
        bool is_in_range = request_ends_in_range(part, request);
        bool is_kept = is_in_range && filter_keeps_request(part, selection, request);
        lines[i] = (struct tally_line){.name = request->name,
                                       .bucket = duration_bucket(request->duration),
                                       .listed = {1, (double)request->duration},
                                       .in_range = is_in_range,
                                       .kept = is_kept};
        struct name_census *name = is_kept ? find_name(census, part, request->name) : NULL;
        if (name)
            note_if_slowest(name, request);
        else if (is_kept)
            return false;
    }
    return true;
}

bool census_add(struct census *census, const struct part *part, const struct selection *selection) {
    /* As when --label asks for another host. */
    if (part->row_count == 0 && arguments_has(selection->arguments, "label"))
        return true;
    const struct log_tables *tables = &part->tables;
    size_t count = tables->request_count + tables->duration_count_count;
    struct tally_line *lines = calloc(count + 1, sizeof *lines);
    bool has_memory = lines && list_requests(census, part, selection, lines);
    for (size_t i = 0; has_memory && i < tables->duration_count_count; i++) {
        const struct log_duration_count *counted = &tables->duration_counts[i];
        lines[tables->request_count + i] = (struct tally_line){
            .name = counted->name,
            .bucket = counted->bucket,
            .counted = {(double)counted->count, (double)counted->total_duration}};
    }
    if (has_memory)
        qsort(lines, count, sizeof *lines, compare_lines);
    size_t joined = 0;
    for (size_t i = 0; has_memory && i < count; i++)
        if (joined > 0 && compare_lines(&lines[joined - 1], &lines[i]) == 0)
            join_lines(&lines[joined - 1], &lines[i]);
        else
            lines[joined++] = lines[i];
    double prior = 1;
    for (size_t i = 0; has_memory && i < joined; i++) {
        if (i == 0 || lines[i].name != lines[i - 1].name)
            prior = estimate_share(&lines[i], joined - i, part);
        has_memory = add_line(census, &lines[i], prior, part, selection);
    }
    free(lines);
    time_range_widen(&census->covered, time_range_overlap(part->window, part->range));
    return has_memory;
}

void census_free(struct census *census) {
    for (size_t id = 0; id < census->name_count; id++)
        free(census->names[id].buckets);
    free(census->names);
}

int64_t census_percentile(const struct name_census *name, double share) {
    double below = 0, wanted = share * name->all.count - 1e-6;
    int64_t duration = 0;
    for (size_t bucket = 0; bucket < name->bucket_count && below < wanted; bucket++) {
        below += name->buckets[bucket].count;
        duration = later(duration, mean_duration(name->buckets[bucket]));
    }
    return duration;
}

int64_t census_maximum(const struct name_census *name) {
    int64_t sampled = name->slowest_count > 0 ? name->slowest[0].duration : 0;
    return later(sampled, census_percentile(name, 1 - 0.25 / fmax(name->all.count, 1)));
}
