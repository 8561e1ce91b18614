/* Writes the flame graph page: one HTML file that needs nothing else. Not for signal handlers. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

struct profile;

/* How the counts of one profile divide among windows of time. It stays bounded: when there are very
 * many windows, neighbours share a step of the timeline. */
struct html_timeline;

/* NULL when out of memory. */
struct html_timeline *html_timeline_create(void);
void html_timeline_destroy(struct html_timeline *timeline);

/* Starts a window. Times are nanoseconds since 1970. Windows may overlap and come in any order. */
void html_timeline_begin_window(struct html_timeline *timeline, int64_t start, int64_t end);

/* Records that the current window added `count` to `node` of the merged profile, in that profile's
 * unit. Nodes may repeat and come in any order. html_write() reports a failed allocation. */
void html_timeline_add(struct html_timeline *timeline, uint32_t node, uint64_t count);

/* Multiplies every count so far, for when the profile's unit changes. Counts stop at UINT64_MAX. */
void html_timeline_scale(struct html_timeline *timeline, uint64_t factor);

struct html_page {
    /* NULL for one made from the metadata. */
    const char *title;
    const struct profile *profile;
    /* Optional: the windows that `profile` sums. */
    struct html_timeline *timeline;

    /* Optional: makes the page show what changed from `before` to `profile`. The page pairs stacks
     * by their frames' names. */
    const struct profile *before;
    /* What makes a count of `before` comparable with one of `profile`, as a factor, and what that
     * allows for, as the end of "normalised for ...": "duration", say. */
    double before_scale;
    const char *normalised_for;
    /* What one sample counts for on each side, unscaled. Sampling noise follows from it. */
    double count_per_sample;
    double before_count_per_sample;

    /* Lines for the header, such as the filters used or the files that could not be read. */
    const char *const *notes;
    size_t note_count;
};

/* Appends the page to `out`. */
bool html_write(const struct html_page *page, struct buffer *out, struct error *error);
