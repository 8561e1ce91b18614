/* The names of the kernel's functions, from /proc/kallsyms. Not signal-safe. */
#pragma once

#include "agent/capture/sample.h"
#include "support/error.h"

/* For any thread. False if the kernel hides their addresses; the error says how to see them. */
bool kernel_symbols_probe(struct error *error);

/* The rest is for the drain thread. */

/* Gives a sample to the windows, with names for its kernel frames. */
void kernel_symbols_record(const struct observation *observation);
/* Once no window has frames from them any more. They are read again when needed. */
void kernel_symbols_free(void);
size_t kernel_symbols_memory(void);
