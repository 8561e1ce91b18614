/* Registers in, frames out. A walker writes traces in a signal handler, and its reader turns them
 * into stacks on another thread. The two share nothing but those bytes. */
#pragma once

#include "walker/core/frame.h"

struct heap_reader;
struct hotspot;
struct walker;
struct trace_reader;

/* With `hotspot` NULL it walks native code alone, and ends at generated code with
 * WALK_UNKNOWN_CODE. `modules` may be NULL for
 * `java_only` walks from an anchor. Memory is reserved at once, and touched only as it is needed.
 */
struct walker *walker_new(const struct cpu *cpu, struct modules *modules,
                          const struct hotspot *hotspot);
void walker_free(struct walker *walker);
/* Keeps walks fast: moves a busy walker's tables to a huge page, which spares most TLB misses, and
 * tells unguarded reads how far the code cache has grown. For one thread; it may be walking
 * meanwhile. */
void walker_tend(struct walker *walker);
size_t walker_memory(const struct walker *walker);

enum {
    LEAST_WALKER_MEMORY = 640 << 10,
    LEAST_SMALL_WALKER_MEMORY = 96 << 10, /* a very deep stack adds to this */
};

/* Before its first walk. It finds the same frames, but remembers only a few stacks. */
void walker_make_small(struct walker *walker);

/* Bounds walker_memory() and its reader's trace_reader_memory() together, by starting their caches
 * afresh sooner, which loses nothing. It may be walking meanwhile. Pages in use are not given back.
 */
void walker_limit_memory(struct walker *walker, size_t bytes);

/* The bytes to pass on are the pieces, joined in order. Their sizes are multiples of 4. */
struct trace {
    struct {
        const void *bytes;
        size_t size;
    } pieces[3];
    size_t size;
    enum walk_end end;
    /* It met native code of which too little is known, and modules_update() should run soon. */
    bool awaits_rules;
};

/* Signal-safe, for one thread at a time. The trace is valid until the walker's next use. */
void walker_walk(struct walker *walker, const struct walk_request *request, struct trace *trace);

/* Likewise, for the frames that a Continuation object has in the heap. Of the request, only the
 * depth and the wish for lines count. The caller must find out whether they changed meanwhile. */
void walker_walk_frozen(struct walker *walker, const struct walk_request *request,
                        struct heap_reader *heap, uintptr_t continuation, struct trace *trace);

/* Signal-safe. Says that the last trace has been copied, and will reach the reader. Otherwise the
 * next trace repeats what this one introduced. */
void walker_trace_delivered(struct walker *walker);

struct trace_reader *trace_reader_new(const struct cpu *cpu, struct modules *modules);
void trace_reader_free(struct trace_reader *reader);
size_t trace_reader_memory(const struct trace_reader *reader);

/* Takes every delivered trace of one walker, in order, aligned to 4 bytes. The stack is valid
 * until the next call. */
void trace_reader_read(struct trace_reader *reader, const void *bytes, size_t size,
                       struct stack *stack);

/* Changes when frame ids start to mean other frames. */
uint32_t trace_reader_generation(const struct trace_reader *reader);
