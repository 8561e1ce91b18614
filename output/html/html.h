/* Writes the flame graph page: one HTML file that needs nothing else. Not for signal handlers. */
#pragma once

#include "output/sink.h"
#include "support/error.h"

struct profile;

struct html_page {
    /* NULL for one made from the metadata. */
    const char *title;
    const struct profile *profile;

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

/* Opens the page's data, with its title and notes. */
void html_append_heading(struct buffer *out, const struct html_page *page);
/* Appends the page to `out`. For one with times, see recording.h. */
bool html_write(const struct html_page *page, struct buffer *out, struct error *error);
