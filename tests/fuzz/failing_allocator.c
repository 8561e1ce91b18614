#include "tests/fuzz/failing_allocator.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The linker's --wrap gives these names. */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void __real_free(void *block);

static _Thread_local struct {
    size_t made;
    size_t first_failing; /* counts from 1; 0 for none */
    bool keeps_failing;
    bool has_failed;
    long live_blocks;
} state;

static bool should_fail(void) {
    state.made++;
    if (state.first_failing == 0 || state.made < state.first_failing ||
        (state.made > state.first_failing && !state.keeps_failing))
        return false;
    state.has_failed = true;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block) {
    state.live_blocks += block != NULL;
    return block;
}

void *__wrap_malloc(size_t size) {
    return should_fail() ? NULL : counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size) {
    return should_fail() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size) {
    if (!block)
        return __wrap_malloc(size);
    return should_fail() ? NULL : __real_realloc(block, size);
}

void *__wrap_reallocarray(void *block, size_t count, size_t size) {
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? NULL : __wrap_realloc(block, bytes);
}

char *__wrap_strndup(const char *text, size_t limit) {
    size_t size = strnlen(text, limit);
    char *copy = __wrap_calloc(size + 1, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

char *__wrap_strdup(const char *text) {
    return __wrap_strndup(text, strlen(text));
}

void __wrap_free(void *block) {
    state.live_blocks -= block != NULL;
    __real_free(block);
}

bool allocation_has_failed(void) {
    return state.has_failed;
}

void stop_failing_allocations(void) {
    state.first_failing = 0;
}

static size_t fail_in_turn(void (*attempt)(void *context), void *context, bool keeps_failing) {
    for (size_t failing = 1;; failing++) {
        memset(&state, 0, sizeof state);
        state.first_failing = failing;
        state.keeps_failing = keeps_failing;
        attempt(context);
        stop_failing_allocations();
        if (state.live_blocks > 0) {
            fprintf(stderr, "%ld blocks leak when allocation %zu fails\n", state.live_blocks,
                    failing);
            abort();
        }
        if (!state.has_failed)
            return failing - 1;
    }
}

size_t fail_each_allocation(void (*attempt)(void *context), void *context) {
    fail_in_turn(attempt, context, false);
    return fail_in_turn(attempt, context, true);
}
