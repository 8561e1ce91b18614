/* Tells a thread that a pause holds from one that would wait anyway. For the drain thread. */
#pragma once

#include "agent/capture/sample.h"

/* For a thread that was waiting in the kernel when it was sampled. */
bool is_held_by_pause(const struct observation *observation);
