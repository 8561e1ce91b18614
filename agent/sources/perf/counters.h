/* The kernel's perf events, one for each thread and kind. When one overflows, the kernel writes a
 * record with its own frames into a small ring, and signals the thread, which adds its stack.
 *
 * The signal is one that programs ignore by default, because it can be pending across execve(). */
#pragma once

#include "agent/threads/thread_table.h"
#include "support/error.h"

enum counter_kind {
    COUNTER_CPU,
    COUNTER_PAGE_FAULTS,
    COUNTER_CONTEXT_SWITCHES,
    COUNTER_CYCLES,
    COUNTER_CACHE_MISSES,
    COUNTER_KINDS
};

enum {
    COUNTED_SLOTS = 1 << 15,
    MOST_KERNEL_FRAMES = 48,
    RING_PAGES = 2, /* the kernel's header, and the records */
    RING_IS_BUSY = 1,
};

/* The other members are written before `ring`, and then belong to the handler. */
struct counter {
    /* 0 if it is closed. While RING_IS_BUSY is added, the handler unmaps one that is closed. */
    _Atomic uintptr_t ring;
    int descriptor;
    uint8_t event;
    bool is_stuck; /* at a period that may be far too short */
    uint64_t id;
    uint64_t period;
    uint64_t present_period; /* the first is drawn at random, so brief threads get their share */
    uint64_t last_count;
};

struct counters {
    size_t page_size;
    atomic_bool keeps_kernel_frames;
    atomic_size_t open_count[COUNTER_KINDS];
    atomic_bool has_lost_descriptor;
    struct counter of_slot[COUNTED_SLOTS][COUNTER_KINDS];
};

/* NULL until the first is opened. */
extern struct counters *_Atomic counters;

/* Both are signal-safe. The first is for the handler, and false if the signal is not a counter's.
 */
bool counters_overflow(const siginfo_t *info, void *ucontext);
/* The application may have closed the descriptor, and got its number again for a file. */
bool counter_has_descriptor(const struct counter *counter);

/* Whether this process may count that; otherwise the error says how to grant it. */
bool counters_probe(enum counter_kind kind, bool needs_kernel, struct error *error);
/* Takes the signal, before any is opened. */
bool counters_prepare(struct error *error);

/* These two need the thread list locked. A refusal raises a notice. */
bool counter_open(const struct thread *thread, enum counter_kind kind, unsigned event,
                  uint64_t first_period, uint64_t period);
void counter_close(const struct thread *thread, enum counter_kind kind);

/* For the drain thread, now and then. */
void counters_report(void);
size_t counters_memory(enum counter_kind kind);
