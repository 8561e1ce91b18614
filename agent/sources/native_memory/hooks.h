/* What stands in for the allocator's functions. Libraries need not agree on what `malloc` is, and
 * other tools hook it too, so each function that is found in a slot gets a hook of its own, which
 * calls that function for ever after. All of this is for any thread, and allocates nothing. */
#pragma once

#include "support/common.h"

/* Functions of one shape differ only in arguments that a hook passes on unread. */
enum hook_shape {
    HOOK_ALLOCATE, /* size first */
    HOOK_ALLOCATE_ALIGNED,
    HOOK_CALLOC,
    HOOK_POSIX_MEMALIGN,
    HOOK_REALLOC,
    HOOK_FREE, /* the last of the allocator's */
    HOOK_MMAP,
    HOOK_MUNMAP,
    HOOK_MREMAP,
    HOOK_DLSYM,
    HOOK_SHAPE_COUNT
};

/* NULL if all hooks of that shape are taken. */
void *hook_for(enum hook_shape shape, void *function);
/* The function that `hook` stands in for; NULL if it is no hook. */
void *hook_target(enum hook_shape shape, const void *hook);

/* dlsym() goes by who calls it, so its hook must leave no frame, which is up to the compiler. Call
 * this once, before that hook is used. */
bool hooks_can_wrap_dlsym(void);

/* Where the hooks' code lies. */
uintptr_t hooks_start(void);
size_t hooks_size(void);
