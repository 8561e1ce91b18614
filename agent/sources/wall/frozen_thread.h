/* Reads one unmounted virtual thread from the heap, while it may be thawed or moved at any moment.
 * For the drain thread. */
#pragma once

#include "agent/capture/sample.h"
#include "agent/threads/labels.h"
#include "walker/core/trace_format.h"
#include "walker/hotspot/containers.h"

enum frozen_result {
    FROZEN_READ,
    FROZEN_ELSEWHERE, /* it does not wait in the heap */
    FROZEN_CHANGED,   /* it ran meanwhile */
    FROZEN_MOVED,     /* the collector has made the listing useless */
};

/* Hashes of its frames' words, which change when it has run, or when objects in them have moved. */
struct frozen_marks {
    enum virtual_state state;
    uint32_t collections;
    int64_t time; /* on the steady clock, just before they were taken; 0 after a glance */
    uint64_t top;
    uint64_t whole; /* 0 after a glance */
    /* The latest time up to then that its newest frames hold. A timed wait
     * keeps its start there. */
    int64_t latest_time;
};

struct frozen_thread {
    struct sample sample; /* the caller adds the time, the weight and the subject */
    struct observation observation;
    char name[LONGEST_THREAD_NAME];
    char labels[LABEL_BLOCK_SIZE];
};

struct frozen_reader;

/* NULL if out of memory. */
struct frozen_reader *frozen_reader_new(const struct listing *listing);
void frozen_reader_free(struct frozen_reader *reader);
/* Also keeps it within what the budget allows. */
size_t frozen_reader_memory(const struct frozen_reader *reader);

/* containers_list(), with the platform threads that the agent knows. For any thread. */
bool frozen_list(struct listing *listing, uint64_t turn);

enum frozen_result frozen_mark(const struct listing *listing, const struct listed_thread *thread,
                               bool is_glance, struct frozen_marks *marks);

/* Succeeds only if the thread still has these marks afterwards. The stack is valid until the next
 * call. */
enum frozen_result frozen_read(struct frozen_reader *reader, const struct listed_thread *thread,
                               const struct frozen_marks *marks, struct frozen_thread *read);

/* For a thread that cannot be read: a marker stands for its stack. */
void frozen_describe_unread(const struct listed_thread *thread, enum virtual_state state,
                            struct frozen_thread *read);
