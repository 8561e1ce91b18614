/* The handler of the profiling signal. Signal-safe. */
#pragma once

#include <signal.h>

/* Takes a sample. Signals that are not ours go on to the replaced handler, if there was one. */
void handle_profiling_signal(int signal, siginfo_t *info, void *ucontext);
