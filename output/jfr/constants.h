/* The constants that a chunk's events refer to: threads, stacks, methods, classes and strings. Each
 * function gives a constant's key, and adds it to the chunk if it is new. The key 0 is null.
 * Not signal-safe. */
#pragma once

#include "output/samples/sample_log.h"

/* The key of a thread's state is its number. THREAD_STATE_NONE marks a CPU sample. */
enum {
    JFR_STATE_UNKNOWN = THREAD_STATE_COUNT
};

struct jfr_constants;

/* `seed` picks the keys, so that they differ between files that are joined. NULL without memory. */
struct jfr_constants *jfr_constants_create(uint64_t seed);
void jfr_constants_destroy(struct jfr_constants *constants);
/* The ids below are then this log's. False without memory. */
bool jfr_constants_use_log(struct jfr_constants *constants, const struct sample_log *log);

uint64_t jfr_thread(struct jfr_constants *constants, uint32_t thread);
/* Without the allocated or locked class that may end the stack, which the next one gives. */
uint64_t jfr_stack(struct jfr_constants *constants, uint32_t node);
uint64_t jfr_leaf_class(struct jfr_constants *constants, uint32_t node);
/* `key=value;key=value` */
uint64_t jfr_labels(struct jfr_constants *constants, uint32_t node);
uint64_t jfr_string(struct jfr_constants *constants, const char *text);

/* About how much jfr_constants_move() would append. */
size_t jfr_constants_size(const struct jfr_constants *constants);
/* Appends the body of the chunk's record of constants, and starts the next chunk with none. It
 * remembers up to `stack_memory` of stacks, so that they keep their keys. */
void jfr_constants_move(struct jfr_constants *constants, struct buffer *out, size_t stack_memory);
