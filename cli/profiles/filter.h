/* Applies --include, --exclude and --label to the stacks of a growing profile. */
#pragma once

#include "cli/command.h"
#include "output/profile.h"

enum {
    FILTER_MAX_LABELS = 30
};

struct filter {
    const struct arguments *arguments;
    bool is_active;
    const char *labels[FILTER_MAX_LABELS];
    size_t label_count;
    /* Sets of conditions: those that a stack must meet, and those met so far. */
    uint32_t required;
    uint32_t met_by_tags;
    uint32_t *met_by_frame;
    uint32_t *met_by_node;
    size_t frame_count, frame_capacity, node_count, node_capacity;
};

void filter_init(struct filter *filter, const struct arguments *arguments);
void filter_free(struct filter *filter);

/* Catches up with the profile, for a part with this metadata. False without memory. */
bool filter_prepare(struct filter *filter, const struct profile *profile,
                    const struct metadata *metadata);
bool filter_keeps(const struct filter *filter, uint32_t node);

/* Appends the options as they were given. */
void filter_describe(const struct filter *filter, struct buffer *text);
