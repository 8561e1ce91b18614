/* ZGC moves objects while the application runs, and mends each reference only when it is next
 * used. A reference's colour tells whether it is up to date. */
#pragma once

#include "walker/hotspot/layout.h"

enum {
    ZGC_GRANULE_SHIFT = 21
};

struct zgc_place {
    uintptr_t object;
    /* If the object is due to move, the word that is 0 until it may have; otherwise 0. */
    uintptr_t watch;
};

/* Signal-safe. Where the object is now; false if that cannot be told. */
bool zgc_resolve(const struct zgc_layout *zgc, uintptr_t reference, struct zgc_place *place);
