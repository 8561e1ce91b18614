/* What is known of each thread. Slots are reused but never freed, so a late signal finds at worst
 * a newer generation. All signal-safe; only agent/threads/threads.c changes the table. */
#pragma once

#include "agent/threads/pacing.h"
#include "agent/threads/text_cell.h"

#include <signal.h>
#include <sys/types.h>

/* The two sources that use the signal keep their state in the slot, which spares the handler a
 * cache miss. Others keep an array by the slot's number. */

enum {
    NO_TIMER = -1,
    POLLED_TIMER = -2,  /* the kernel has none to give, so the drain thread watches the clock */
    COUNTED_TIMER = -3, /* a perf event stands in for it */
};

/* A thread's timer. The other members are written before `id`, and then belong to the handler. */
struct cpu_timer {
    atomic_int id; /* the kernel's */
    bool has_fired;
    int64_t interval;
    int64_t tick;
    int64_t phase; /* in [0, interval) */
    int64_t owed;  /* time that the next sample stands for as well */
    int64_t fork_pause;
    int64_t started_at; /* the thread's CPU time */
    int64_t credited;
    /* For a polled or a counted one, both in the thread's CPU time. The second is the drain
     * thread's. */
    _Atomic int64_t expiry;
    int64_t last_seen;
};

struct wall_exchange {
    _Atomic int64_t request; /* the time that the next sample stands for; 0 if none is wanted */
    atomic_uint question;    /* the number that it is to carry */
    atomic_uint stay;        /* see agent/sources/wall/stays.h */

    /* About the last sample. `answer`, its number, is written last. */
    atomic_uint answer;
    bool was_waiting;
    bool was_forking;
    int64_t time;
    int64_t cpu_time;
    long sleeps;      /* how often the thread had given up the CPU */
    long turns;       /* and how often it had got one */
    long wait_sleeps; /* the handler's own: `sleeps` at the last signal of any kind, if in a wait */
};

/* What `alloc` remembers of a thread's samples, in bytes. Only the thread itself uses it. */
struct alloc_history {
    uint64_t total;      /* the thread's exact count at the last one */
    double balance;      /* allocated, and not yet stood for */
    double buffer_bytes; /* likewise, for the first objects of buffers */
    double overshoot;    /* how far the last object went beyond the sampled byte */
    uint64_t epoch;      /* it starts afresh when this changes */
};

struct thread {
    _Alignas(CACHE_LINE) _Atomic pid_t tid; /* 0 while the slot is vacant */
    atomic_uint generation;
    uint32_t number; /* the slot's, from 1 */
    uint8_t lane;
    atomic_bool is_java;
    atomic_ushort name_stamp;    /* when and where its name was last sent; 0 if that is due */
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
    struct alloc_history allocations;

    /* The list's own. */
    struct thread *_Atomic next;
    uint64_t join_turn, name_turn; /* see agent/jvm/java_threads.c */
    uint32_t last_scan;
    atomic_bool announces_exit;
    bool has_left_jvm;
    bool lacks_timer; /* only while timers run */
};

enum {
    THREADS_PER_CHUNK = 2048,
    THREAD_CHUNK_LIMIT = 128,
};

struct thread_table {
    atomic_uint slot_count;
    struct thread *chunks[THREAD_CHUNK_LIMIT];
};

extern struct thread_table thread_table;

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
/* With the list locked: these let thread_find() see a slot, or not. */
void thread_link(struct thread *thread, pid_t tid);
void thread_unlink(struct thread *thread);

/* Tells the signals that ask for a wall-clock sample from those of real timers. */
enum {
    OVERRUN_OF_WALL_SIGNAL = -1
};

/* What our signals carry. With NULL, the cookie is for whichever thread gets the signal. */
union sigval thread_cookie(const struct thread *thread);

/* False if the value is no cookie of ours. `*thread` is NULL if it names no thread that is left. */
bool thread_from_cookie(union sigval cookie, struct thread **thread);
