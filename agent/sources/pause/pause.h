/* What other events need to know of pauses. For the drain thread. */
#pragma once

#include "agent/capture/sample.h"

/* Whether the world was stopped at a recent time on the steady clock. False if the event is off. */
bool pause_was_under_way(int64_t time);
