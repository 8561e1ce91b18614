/* Turns an observation into frames of one profile, as one session's options ask. For the drain
 * thread. */
#pragma once

#include "agent/capture/sample.h"
#include "agent/options/options.h"
#include "output/profile.h"

struct spelling;

/* Root first. A frame that found no room in the profile is PROFILE_NONE. */
struct spelled_stack {
    const uint32_t *frames;
    size_t depth;
};

/* `options` must outlive it. NULL if out of memory. */
struct spelling *spelling_new(const struct options *options);
void spelling_free(struct spelling *spelling);
size_t spelling_memory(const struct spelling *spelling);

/* Call before spelling for another profile. */
void spelling_forget(struct spelling *spelling);

/* False if `include` or `exclude` drops the stack. It is valid until the next call. */
bool spelling_spell(struct spelling *spelling, struct profile *profile, struct modules *modules,
                    const struct observation *observation, struct spelled_stack *stack);
