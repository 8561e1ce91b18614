/* What the sample types of another program's pprof file mean in our terms. Not signal-safe. */
#pragma once

#include "output/metadata.h"

enum {
    MAX_SAMPLE_TYPES = 32
};

/* Cut to fit the metadata's fields. */
struct value_type {
    char name[sizeof((struct metadata *)0)->event];
    char unit[sizeof((struct metadata *)0)->other_unit];
};

struct sample_types {
    struct value_type columns[MAX_SAMPLE_TYPES];
    size_t count;
    size_t default_column;
    struct value_type period_type;
    uint64_t period;
};

struct chosen_type {
    size_t column;
    uint64_t factor; /* from its values to the metadata's unit */
};

/* Takes the column of `event`, or the default one if there is none or `event` is NULL, and sets the
 * metadata's event, unit and interval. */
struct chosen_type sample_types_choose(const struct sample_types *types, const char *event,
                                       struct metadata *metadata);

/* Replaces `text` with the events that can be chosen, as in "samples, cpu". False without memory.
 */
bool sample_types_list(const struct sample_types *types, struct buffer *text);

/* Our name for a type such as `alloc_space`; any other name is returned as it is. */
const char *pprof_event_of_type(const char *type);
