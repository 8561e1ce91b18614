/* Turns the walker's frames into one window's, named as its session's options ask, and remembers
 * what each has become. For the drain thread. */
#pragma once

#include "agent/capture/sample.h"
#include "agent/options/options.h"
#include "output/profile.h"

/* Which of `include` and `exclude` have a pattern that matches. */
enum filter_match {
    MATCHES_INCLUDE = 1,
    MATCHES_EXCLUDE = 2,
};

/* Its owner sets the first three, and zeroes the rest. */
struct frame_table {
    const struct options *options;
    struct profile *tree;
    bool keeps_detail; /* lines and kinds, even where the options do not spell them */

    /* The stack in hand, leaf first. A frame that found no room is PROFILE_NONE. */
    uint32_t *frames;
    size_t depth, capacity;
    unsigned matches; /* enum filter_match */

    struct lane_names *lanes;
    size_t lane_count;
    size_t label_bytes;
    struct buffer text;
};

void frame_table_free(struct frame_table *table);
/* Without the tree's. */
size_t frame_table_memory(const struct frame_table *table);
void frame_table_give_up_detail(struct frame_table *table);

/* Both fill the stack in hand, and are false if out of memory. */
bool frame_table_name_stack(struct frame_table *table, const struct observation *observation);
bool frame_table_copy_stack(struct frame_table *table, const struct profile *source, uint32_t node);
/* PROFILE_NONE without room, or once new labels have taken `most_bytes`, if that is not 0. Adds to
 * `matches`. */
uint32_t frame_table_add_label(struct frame_table *table, const char *key, const char *value,
                               size_t most_bytes, uint8_t *matches);

/* For a frame's whole text. */
unsigned filter_match_of(const struct options *options, const struct buffer *text);
