/* Reads Java objects from a signal handler, where that can be done without the collector's help.
 * Each function gives 0 for null, and sets `is_lost` where an object may have moved. Signal-safe.
 */
#pragma once

#include "walker/hotspot/layout.h"

struct heap_reader {
    const struct heap_layout *layout;
    uint32_t collections;
    uint64_t good_colour; /* ZGC's, which changes when it begins to move objects */
    bool is_lost;
    uint8_t watch_count;
    uintptr_t watches[8]; /* words that stay 0 unless an object that was read has moved since */
};

/* False if objects cannot be read now. */
bool heap_begin(const struct hotspot *vm, struct heap_reader *reader);

/* Whether all that was read since heap_begin() can be trusted. */
bool heap_end(const struct heap_reader *reader);

/* The object that a field refers to. */
uintptr_t heap_field(struct heap_reader *reader, uintptr_t object, int32_t offset);

/* The object that the OopHandle at `address` refers to. */
uintptr_t heap_handle(struct heap_reader *reader, uintptr_t address);

/* The object that a word on a thread's stack refers to. Not under generational ZGC. */
uintptr_t heap_stack_reference(struct heap_reader *reader, uintptr_t word);

/* A java.lang.Thread's name in modified UTF-8, cut to fit. False if it has none. */
bool heap_thread_name(struct heap_reader *reader, uintptr_t thread, char *name, size_t capacity);

/* The virtual thread that is mounted on the JavaThread. */
uintptr_t heap_virtual_thread(struct heap_reader *reader, const struct hotspot *vm,
                              uintptr_t thread);

/* A stack chunk has room for [start, limit), and its frames are in [top, end). */
struct chunk_bounds {
    uintptr_t start, top, end, limit;
};

enum {
    MOST_CHUNKS = 1 << 16
};

struct chunk_bounds heap_chunk_bounds(const struct heap_layout *layout, uintptr_t chunk);
