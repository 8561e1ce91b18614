/* The calling thread's stack: what may be read, and whether there is room to work. Signal-safe. */
#pragma once

#include "agent/thread_table.h"
#include "walker/stack_memory.h"

/* `ucontext` is NULL outside a signal handler. */
bool stack_has_room(struct thread *thread, const ucontext_t *ucontext, size_t page_size);

struct stack_memory stack_to_walk(const struct thread *thread, uintptr_t sp);
