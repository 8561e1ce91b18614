/* What is known of each thread. Slots are reused but never freed, so a late signal finds at worst
 * a newer generation. All signal-safe; only agent/threads/threads.c changes the table. */
#pragma once

#include "agent/sources/cpu/cpu_weight.h"
#include "agent/sources/wall/wall_answer.h"
#include "agent/threads/pacing.h"
#include "agent/threads/text_cell.h"

#include <signal.h>
#include <sys/types.h>

struct thread {
    _Alignas(CACHE_LINE) _Atomic pid_t tid; /* 0 while the slot is vacant */
    atomic_uint generation;
    uint32_t number; /* the slot's, from 1 */
    uint8_t lane;
    atomic_bool is_java;
    _Atomic uintptr_t vm_thread; /* HotSpot's JavaThread, or 0 */
    _Atomic uintptr_t stack_low; /* both 0 if unknown */
    _Atomic uintptr_t stack_high;
    struct pacing pacing;
    struct cpu_timer timer;
    struct wall_exchange wall;
    atomic_uint label_block; /* 0 if it has none */

    /* If the bounds are unknown: how far down the stack was found to be there, and not to be. */
    uintptr_t probed_low;
    uintptr_t probed_hole;
    struct text_cell *_Atomic name; /* a Java thread's, while names are wanted */
    void *_Atomic backend_state;

    /* The list's own. */
    struct thread *_Atomic next;
    uint32_t last_scan;
    atomic_bool announces_exit;
    bool has_left_jvm;
    bool lacks_timer; /* only while timers run */
};

enum {
    THREADS_PER_CHUNK = 2048,
    THREAD_CHUNK_LIMIT = 128,
    THREAD_BUCKETS = 2048,
};

struct thread_table {
    atomic_uint slot_count;
    struct thread *chunks[THREAD_CHUNK_LIMIT];
};

extern struct thread_table thread_table;
extern struct thread *_Atomic thread_buckets[THREAD_BUCKETS];

/* NULL past the last slot. The slot may be vacant. */
static inline struct thread *thread_at(uint32_t number) {
    uint32_t index = number - 1;
    if (index >= atomic_load_explicit(&thread_table.slot_count, memory_order_acquire))
        return NULL;
    return &thread_table.chunks[index / THREADS_PER_CHUNK][index % THREADS_PER_CHUNK];
}

/* The next slot in use after `thread`, or the first after NULL. */
struct thread *thread_after(const struct thread *thread);

/* Unless the list is locked, this can miss a thread at the moment when another one ends. */
struct thread *thread_find(pid_t tid);

/* Tells the signals that ask for a wall-clock sample from those of real timers. */
enum {
    OVERRUN_OF_WALL_SIGNAL = -1
};

/* What our signals carry. With NULL, the cookie is for whichever thread gets the signal. */
union sigval thread_cookie(const struct thread *thread);

/* False if the value is no cookie of ours. `*thread` is NULL if it names no thread that is left. */
bool thread_from_cookie(union sigval cookie, struct thread **thread);
