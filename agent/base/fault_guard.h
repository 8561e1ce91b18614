/* Keeps our SIGSEGV and SIGBUS handler first in line, which makes doubtful reads cheap. No other
 * handler is trusted to pass our faults on, so when one comes later we go in front of it too.
 *
 *     kernel -> layer 1 -> a later handler -> layer 0 -> the JVM's
 *
 * Each layer has an entry point of its own. So whichever of them another handler has saved, and
 * calls or puts back, still leads where it led then. Not signal-safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

/* Once, after the JVM has installed its own handlers. */
void fault_guard_install(void);

/* Instead of that: only tells the user what is lost without it. */
void fault_guard_forgo(const char *reason);

/* Goes back in front, or, once the layers are used up, has reads go through the kernel. Call now
 * and then, from one thread. */
void fault_guard_check(void);

/* The rest is signal-safe. */

/* For each profiling signal, the action that ours replaced. It is set before ours is installed. */
extern struct sigaction replaced_actions[NSIG];
/* Runs that action's handler. False if it has none. */
bool pass_signal_on(int signal, siginfo_t *info, void *ucontext);

enum {
    FAULT_LAYERS = 4
};

struct fault_layers {
    struct sigaction displaced[FAULT_LAYERS];
    size_t count;
};

extern struct fault_layers segv_layers, bus_layers;

static inline struct fault_layers *fault_layers_of(int signal) {
    return signal == SIGBUS ? &bus_layers : &segv_layers;
}

/* Each recovers from the walker's bad reads, and passes other faults to what its layer displaced.
 */
typedef void fault_handler(int signal, siginfo_t *info, void *ucontext);
extern fault_handler *const fault_entries[FAULT_LAYERS];
