/* Who handles the profiling signal. Not signal-safe, and for one thread at a time. */
#pragma once

#include "support/error.h"

/* Installs the handler, and returns its signal, or 0. `wanted` is shared with whoever has it
 * already. Without that, this takes a signal that nobody uses: SIGPROF, if `may_use_sigprof`. */
int signals_take(int wanted, bool may_use_sigprof, struct error *error);

/* Whether our handler is still the one that the kernel calls. */
bool signals_is_ours(int signal);

/* Leaves the signal as we found it. Nothing of ours may send it any more. */
void signals_give_back(int signal);

/* Takes a free signal that a program without a handler for it ignores. 0 if there is none. */
int signals_take_harmless(void);
