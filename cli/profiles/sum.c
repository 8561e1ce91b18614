#include "cli/profiles/sum.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#define TOO_LARGE "the counts add up to more than 64 bits hold"

bool sum_init(struct sum *sum, const struct arguments *arguments, bool wants_timeline) {
    *sum = (struct sum){.profile = profile_create(),
                        .timeline = wants_timeline ? html_timeline_create() : NULL};
    filter_init(&sum->filter, arguments);
    /* An error is kinder than the kernel's choice of a process to kill. */
    long pages = sysconf(_SC_PHYS_PAGES);
    if (sum->profile && pages > 0)
        profile_limit_memory(sum->profile, (size_t)(pages / 2 * sysconf(_SC_PAGESIZE)));
    return sum->profile && (sum->timeline || !wants_timeline);
}

void sum_free(struct sum *sum) {
    profile_destroy(sum->profile);
    if (sum->timeline)
        html_timeline_destroy(sum->timeline);
    filter_free(&sum->filter);
}

bool sum_restart(struct sum *sum) {
    bool wants_timeline = sum->timeline != NULL;
    if (wants_timeline)
        html_timeline_destroy(sum->timeline);
    *sum = (struct sum){.profile = sum->profile,
                        .timeline = wants_timeline ? html_timeline_create() : NULL,
                        .filter = sum->filter,
                        .wants_time = sum->wants_time,
                        .trusts_plain = sum->trusts_plain};
    profile_clear_counts(sum->profile);
    memset(profile_metadata(sum->profile), 0, sizeof(struct metadata));
    return sum->timeline || !wants_timeline;
}

bool sum_convert_to_time(struct sum *sum, struct error *error) {
    if (sum->unit != UNIT_INTERVALS)
        return true;
    uint64_t factor = (uint64_t)sum->interval;
    if (__builtin_mul_overflow(sum->unfiltered_total, factor, &sum->unfiltered_total))
        return fail(error, TOO_LARGE);
    for (uint32_t id = PROFILE_OVERFLOW; id < profile_node_count(sum->profile); id++)
        profile_add(sum->profile, id, profile_nodes(sum->profile)[id].count * (factor - 1));
    if (sum->timeline)
        html_timeline_scale(sum->timeline, factor);
    sum->variance *= (double)factor * (double)factor;
    sum->unit = profile_metadata(sum->profile)->unit = UNIT_NANOSECONDS;
    return true;
}

static bool is_time(enum count_unit unit) {
    return unit == UNIT_INTERVALS || unit == UNIT_NANOSECONDS;
}

static enum count_unit unit_of(const struct metadata *metadata) {
    return metadata->unit == UNIT_INTERVALS && metadata->interval <= 0 ? UNIT_UNKNOWN
                                                                       : metadata->unit;
}

/* Settles the sum's unit, given one more part that states its own. */
static bool agree_on_unit(struct sum *sum, const struct metadata *part, struct error *error) {
    if (sum->unit == UNIT_UNKNOWN) {
        sum->unit = part->unit;
        sum->interval = part->interval;
    }
    if (sum->unit != part->unit && !(is_time(sum->unit) && is_time(part->unit)))
        return fail(error, "it counts %s, which cannot be added to %s", count_unit_name(part->unit),
                    count_unit_name(sum->unit));
    bool is_different = sum->unit != part->unit || sum->interval != part->interval;
    if (is_different && !sum->wants_time &&
        (sum->unit == UNIT_INTERVALS || part->unit == UNIT_INTERVALS))
        sum->has_mixed_intervals = true;
    return !(is_different || sum->wants_time) || sum_convert_to_time(sum, error);
}

static bool check_plain_counts(const struct sum *sum, struct error *error) {
    if (!*sum->plain_name)
        return true;
    if (sum->wants_time)
        return fail(error, "it does not say its interval, which --total needs");
    if (sum->has_mixed_intervals)
        return fail(error, "the intervals differ, and %s does not say its own", sum->plain_name);
    if (sum->unit != UNIT_UNKNOWN && sum->unit != UNIT_INTERVALS && !sum->trusts_plain)
        return fail(error, "%s does not say what it counts; if it is %s, give --event %s",
                    sum->plain_name, count_unit_name(sum->unit), *sum->event ? sum->event : "cpu");
    return true;
}

/* The count of samples can be missing, or from before a filter, but no sample weighs less than its
 * interval. */
static double count_per_sample(const struct metadata *metadata, uint64_t total) {
    bool has_own_unit = metadata->unit == UNIT_NANOSECONDS || metadata->unit == UNIT_BYTES;
    double least = has_own_unit ? fmax(1, (double)metadata->interval) : 1;
    return metadata->samples > 0 ? fmax(least, (double)total / (double)metadata->samples) : least;
}

static bool add_counts(struct sum *sum, const struct profile_part *part, uint64_t factor,
                       struct error *error) {
    uint64_t total = 0, scaled;
    for (size_t i = 0; i < part->count; i++)
        total += part->counts[i].count;
    if (__builtin_mul_overflow(total, factor, &scaled) ||
        __builtin_add_overflow(sum->unfiltered_total, scaled, &sum->unfiltered_total))
        return fail(error, TOO_LARGE);
    sum->variance += (double)scaled * (double)factor * count_per_sample(part->metadata, total);
    if (!filter_prepare(&sum->filter, sum->profile, part->metadata))
        return fail(error, "out of memory");

    const struct metadata *metadata = part->metadata;
    bool is_timed = metadata->start > 0 && metadata->end >= metadata->start;
    sum->timed_parts += is_timed;
    struct html_timeline *timeline = is_timed ? sum->timeline : NULL;
    if (timeline)
        html_timeline_begin_window(timeline, metadata->start, metadata->end);
    for (size_t i = 0; i < part->count; i++) {
        struct stack_count stack = part->counts[i];
        if (!filter_keeps(&sum->filter, stack.node))
            continue;
        profile_add(sum->profile, stack.node, stack.count * factor);
        if (timeline)
            html_timeline_add(timeline, stack.node, stack.count * factor);
    }
    return true;
}

bool sum_add(struct sum *sum, const struct profile_part *part, const char *name,
             struct error *error) {
    enum count_unit unit = unit_of(part->metadata);
    if (*part->metadata->event)
        snprintf(sum->event, sizeof sum->event, "%s", part->metadata->event);
    if (unit == UNIT_UNKNOWN && !*sum->plain_name)
        snprintf(sum->plain_name, sizeof sum->plain_name, "%s", name);
    if ((unit != UNIT_UNKNOWN && !agree_on_unit(sum, part->metadata, error)) ||
        !check_plain_counts(sum, error))
        return false;
    bool is_converted = unit == UNIT_INTERVALS && sum->unit == UNIT_NANOSECONDS;
    if (!add_counts(sum, part, is_converted ? (uint64_t)part->metadata->interval : 1, error))
        return false;
    sum->parts++;
    struct metadata *metadata = profile_metadata(sum->profile);
    metadata_merge(metadata, part->metadata);
    metadata->unit = *sum->plain_name ? UNIT_UNKNOWN : sum->unit;
    return true;
}

double sum_count_per_sample(const struct sum *sum) {
    return sum->unfiltered_total > 0 ? sum->variance / (double)sum->unfiltered_total : 1;
}
