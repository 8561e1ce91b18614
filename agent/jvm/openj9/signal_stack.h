/* OpenJ9 runs compiled code on a Java stack that has no room for a walk, so each thread gets an
 * alternate signal stack. One that the application has installed is left in place. */
#pragma once

#include "support/common.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/types.h>

enum {
    /* Both are multiples of every page size. Pages count only once they are touched. */
    SIGNAL_STACK_GUARD = 64 << 10,
    SIGNAL_STACK_MAPPING = SIGNAL_STACK_GUARD + (128 << 10),
};

/* Lies at the top of its own mapping. */
struct signal_stack {
    _Alignas(CACHE_LINE) struct signal_stack *next;
    pid_t tid;
};

/* Those that handlers have made since the last sweep. */
extern struct signal_stack *_Atomic new_signal_stacks;

/* Signal-safe. */

struct signal_stack *signal_stack_map(stack_t *description);

/* Gives a thread that nothing has announced a stack for its later signals, unless it has one. */
void signal_stack_install_on_return(ucontext_t *ucontext, pid_t tid);

/* Whether the running handler is on an alternate stack that has room for the JVM's walker. */
bool signal_stack_is_roomy(const ucontext_t *ucontext);

/* Whether the caller runs on an alternate stack or on the one that its thread started with. */
bool signal_stack_is_native(const ucontext_t *ucontext);

/* Not signal-safe. */

/* For the calling thread, until it ends. */
void signal_stack_install(void);

/* Frees the stacks that handlers made for threads that have ended. `is_listed` saves asking the
 * kernel about most of them. For one thread at a time. */
void signal_stack_sweep(bool (*is_listed)(pid_t tid));
