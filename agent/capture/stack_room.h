/* The calling thread's stack: what may be read, and whether there is room to work. Signal-safe. */
#pragma once

#include "agent/threads/thread_table.h"
#include "walker/core/stack_memory.h"

/* Set before the first sample. */
struct stack_margins {
    size_t needed; /* for the walk's frames, and the kernel's frame for a fault during it */
    size_t safe;   /* this far from a stack's end, no guard zone is a concern */
};

/* `ucontext` is NULL outside a signal handler. */
bool stack_has_room(struct thread *thread, const ucontext_t *ucontext);

struct stack_memory stack_to_walk(const struct thread *thread, uintptr_t sp);
