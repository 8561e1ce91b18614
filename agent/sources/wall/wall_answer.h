/* A thread's side of a wall-clock sample. Signal-safe. */
#pragma once

#include "agent/threads/thread_table.h"

/* Takes a sample of the calling thread, if one is wanted, and says whether it was. */
bool wall_answer(struct thread *thread, void *ucontext);
