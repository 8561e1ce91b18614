/* Finds how waits and requests ended, if that was in a later window than their samples. It reads
 * ahead among the windows of the same process, no further than it must and at most an hour, and
 * remembers only what crosses from one window to the next. */
#pragma once

#include "cli/profiles/query/inputs.h"
#include "cli/profiles/query/part.h"

struct lookahead_aims {
    int64_t longer_than; /* follow waits until they are this long */
    bool joins_waits;    /* make the pieces of a wait one row, in the first part that has it */
    bool finds_requests;
    struct time_range range;
    const char *event; /* as for a reading, since a log that is read ahead may be kept */
};

struct lookahead;

/* Reads at once the inputs that are not windows, as their names do not tell what they hold, and
 * sets their `start`. NULL after an error. */
struct lookahead *lookahead_create(struct lookahead_aims aims, struct input_list *list,
                                   struct error *error);
void lookahead_destroy(struct lookahead *lookahead);

/* Completes the waits and the requests of a part of `input`. False without memory. */
bool lookahead_complete(struct lookahead *lookahead, struct input *input, struct part *part);
