#include "agent/threads/thread_table.h"

#include "agent/threads/labels.h"
#include "agent/threads/span_cells.h"
#include "support/hash.h"

enum {
    THREAD_BUCKETS = 2048,
    /* A cookie is one word, and its tag needs some of it. */
    NUMBER_BITS = sizeof(void *) == 8 ? 20 : 19,
    GENERATION_BITS = sizeof(void *) == 8 ? 12 : 4,
    TAG_SHIFT = NUMBER_BITS + GENERATION_BITS,
};

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "handlers share 64-bit times and weights");

HOT_DATA struct thread_table thread_table;
HOT_DATA struct label_store *_Atomic label_store;
HOT_DATA struct span_cell *_Atomic span_cells;
static struct thread *_Atomic buckets[THREAD_BUCKETS];

static struct thread *_Atomic *bucket_of(pid_t tid) {
    return &buckets[(unsigned)tid % THREAD_BUCKETS];
}

void thread_link(struct thread *thread, pid_t tid) {
    thread->next = *bucket_of(tid);
    thread->tid = tid;
    *bucket_of(tid) = thread;
}

void thread_unlink(struct thread *thread) {
    struct thread *_Atomic *link = bucket_of(thread->tid);
    while (*link != thread)
        link = &(*link)->next;
    *link = thread->next;
    thread->tid = 0;
}

struct thread *thread_after(const struct thread *thread) {
    struct thread *next;
    for (uint32_t number = thread ? thread->number + 1 : 1; (next = thread_at(number)); number++) {
        if (next->tid)
            break;
    }
    return next;
}

HOT_CODE struct thread *thread_find(pid_t tid) {
    struct thread *thread = *bucket_of(tid);
    for (unsigned steps = thread_table.slot_count; thread && steps > 0; steps--) {
        if (thread->tid == tid)
            return thread;
        thread = thread->next;
    }
    return NULL;
}

/* It differs between two copies of the library. */
static uintptr_t cookie_tag(void) {
    return (uintptr_t)hash_word((uintptr_t)&thread_table) >> TAG_SHIFT | 1;
}

HOT_CODE union sigval thread_cookie(const struct thread *thread) {
    uintptr_t cookie = cookie_tag() << TAG_SHIFT;
    if (thread)
        cookie |= (thread->generation % (1U << GENERATION_BITS)) << NUMBER_BITS | thread->number;
    return (union sigval){.sival_ptr = (void *)cookie};
}

HOT_CODE bool thread_from_cookie(union sigval cookie, struct thread **thread) {
    uintptr_t bits = (uintptr_t)cookie.sival_ptr;
    if (bits >> TAG_SHIFT != cookie_tag())
        return false;
    *thread = thread_at(bits % (1U << NUMBER_BITS));
    if (*thread && thread_cookie(*thread).sival_ptr != cookie.sival_ptr)
        *thread = NULL;
    return true;
}
