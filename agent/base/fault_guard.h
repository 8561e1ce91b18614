/* Puts our SIGSEGV and SIGBUS handler ahead of the JVM's, which makes doubtful reads cheap. Without
 * it they go through the kernel. Not signal-safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Once, after the JVM has installed its own handlers. */
void fault_guard_install(void);

/* Stops relying on the guard while a later handler is ahead of it. Call now and then. */
void fault_guard_check(void);

/* The rest is signal-safe. */

/* For each signal, the action that ours replaced. It is set before ours is installed. */
extern struct sigaction replaced_actions[NSIG];
/* Runs that action's handler. False if it has none. */
bool pass_signal_on(int signal, siginfo_t *info, void *ucontext);
/* Recovers from the walker's bad reads, and passes every other fault on. */
void handle_fault(int signal, siginfo_t *info, void *ucontext);
