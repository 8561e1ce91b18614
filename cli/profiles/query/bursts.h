/* Finds bursts: stretches in which one thread used much CPU time with hardly a break. A sum hides
 * them, and the user seldom knows when they were. */
#pragma once

#include "cli/profiles/query/part.h"

/* Takes the weight from each row that is in no burst of `least` CPU time. The part must be of CPU
 * samples, and not yet filtered. False without memory. */
bool bursts_keep(struct part *part, int64_t least);
