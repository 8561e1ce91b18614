/* Points each library's imports of the allocator at our hooks, and back. */
#pragma once

#include "support/common.h"
#include "support/error.h"

/* These two are for one thread at a time. */
bool libraries_start(struct error *error);
void libraries_stop(void);

/* The rest is for the hook of dlsym(): it allocates nothing, and keeps errno and dlerror(). */

/* Hooks what was loaded since the last time. Waits for a dlopen() that is under way. */
void libraries_hook_new(void);
bool libraries_is_hooked_name(const char *name);
/* What to hand out for the symbol that is at `function`. */
void *libraries_hook_of(const char *name, void *function);
