/* Work on a whole folder can be long, and must not hold up the journal or the exit. */
#pragma once

#include "support/common.h"

struct chore {
    /* Called between steps, to do what is more urgent. False ends the chore early. */
    bool (*pause)(void *context);
    void *context;
};
