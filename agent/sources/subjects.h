/* Stacks that were sent once and are counted again, in every session. For the drain thread. */
#pragma once

#include "agent/session/drain.h"

/* Returns whether every session of that event has the stack. */
static inline bool subjects_recount(enum event event, uint32_t subject, uint32_t generation,
                                    uint64_t weight) {
    struct recording *const *recordings = drain_recordings();
    bool is_known = true;
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (recordings[i] && recordings[i]->recorders[event])
            is_known &=
                recorder_recount(recordings[i]->recorders[event], subject, generation, weight);
    }
    return is_known;
}
