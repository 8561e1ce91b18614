/* Lists virtual threads by reading the JDK's thread containers straight from the heap, so that no
 * Java code runs and nothing is kept alive. Of many it lists a subset, in which every thread has a
 * known chance to be. For one thread at a time, which need not be attached; not signal-safe. */
#pragma once

#include "walker/hotspot/heap.h"

enum virtual_state {
    VIRTUAL_ELSEWHERE, /* on a carrier, getting on or off one, or not alive */
    VIRTUAL_RUNNABLE,
    VIRTUAL_PARKED,
    VIRTUAL_BLOCKED,
    VIRTUAL_WAITING,
};

enum {
    VIRTUAL_STATE_VALUES = 256 /* higher bits say that a debugger has suspended it */
};

struct static_field {
    uintptr_t class_handle; /* where the JVM keeps the reference to its class */
    int32_t offset;
};

/* How an object's header gives its Klass. */
struct class_encoding {
    int32_t word;
    unsigned low_bit, shift;
    uintptr_t mask, base;
};

static inline uintptr_t class_decode(const struct class_encoding *classes, uint64_t word) {
    return classes->base + ((word >> classes->low_bit & classes->mask) << classes->shift);
}

struct container_layout {
    struct class_encoding classes;
    uintptr_t virtual_thread_class, executor_class, shared_class, flock_scope_class;
    struct static_field registry, root_threads;
    /* These are null until the first virtual thread, and the first flock, is made. */
    struct static_field scheduler, flock_permit;
    int32_t referent, executor_threads, shared_threads;
    int32_t thread_scopes, scope_previous, scope_flock, flock_threads;
    int32_t set_map, map_table, map_count, map_cells, cell_count;
    int32_t node_hash, node_key, node_next, node_next_table, node_first;
    int32_t array_length, array_base;
    int32_t thread_state;
    uint8_t states[VIRTUAL_STATE_VALUES]; /* enum virtual_state, by the JDK's own number */
};

/* An address, which is good until the reader ends or the word at `watch`, if any, is set. */
struct held_object {
    uintptr_t address, watch;
};

struct listed_thread {
    struct held_object object;
    uint64_t id;
    uint32_t weight; /* how many threads it stands for */
};

struct listed_set {
    struct held_object table;
    uint32_t length, count, weight;
};

enum {
    /* So many are listed whole, the smallest containers first. */
    MOST_LISTED_WHOLE = 1000,
    MOST_LISTED = 1536,
};

struct listing {
    const struct hotspot *vm;
    const struct container_layout *layout;
    uint32_t subset_size; /* about so many come from all the containers that are not listed whole */
    struct heap_reader heap;
    uint64_t turn;
    bool is_subset;
    bool lacks_root; /* the JDK does not track the threads that are in no executor */
    size_t thread_count, set_count;
    struct listed_thread threads[MOST_LISTED];
    struct listed_set sets[MOST_LISTED];
};

/* Whether the application has made a virtual thread. False also while that cannot be read. */
bool containers_are_in_use(const struct hotspot *vm, const struct container_layout *layout);

/* Gives the next of the JavaThreads that may own a flock, and how many it stands for; 0 at the end.
 */
typedef uintptr_t owner_source(void *context, uint32_t *weight);

/* The caller sets the listing's first three members. Successive turns take successive subsets.
 * False if the collector got in the way. */
bool containers_list(struct listing *listing, uint64_t turn, owner_source *owners, void *context);

/* A reader through which to read on from one of the threads. */
struct heap_reader listing_reader(const struct listing *listing,
                                  const struct listed_thread *thread);
enum virtual_state listing_state(const struct listing *listing, const struct listed_thread *thread);
