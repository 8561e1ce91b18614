/* The signal handlers themselves. Signal-safe. */
#pragma once

#include <signal.h>

/* For each signal, the action that ours replaced. It is set before ours is installed. */
extern struct sigaction replaced_actions[NSIG];

/* Takes a sample. Signals that are not ours go on to the replaced handler, if there was one. */
void handle_profiling_signal(int signal, siginfo_t *info, void *ucontext);

/* Recovers from the walker's bad reads, and passes every other fault on. */
void handle_fault(int signal, siginfo_t *info, void *ucontext);
