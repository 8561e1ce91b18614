#include "agent/sources/native_memory/mappings.h"

#include "agent/sources/native_memory/blocks.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PIECE_LIMIT = 1 << 15,
    /* One that is not sampled is kept only in case that mremap() enlarges it. */
    MOST_FOR_UNSAMPLED = PIECE_LIMIT / 8,
};

struct piece {
    uintptr_t start, end;
    uint32_t block;
};

/* The kernel has a lock for these calls too, so this one holds up nobody for much longer. */
static struct {
    pthread_mutex_t lock;
    pid_t pid;
    atomic_size_t count;
    atomic_size_t highest;
} list;
static struct piece pieces[PIECE_LIMIT]; /* in order, and apart */

void mappings_open(void) {
    pthread_mutexattr_t checked;
    pthread_mutexattr_init(&checked);
    pthread_mutexattr_settype(&checked, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&list.lock, &checked);
    pthread_mutexattr_destroy(&checked);
    list.pid = getpid();
}

/* No handler may run, or stop the thread, while it has the lock. False in a forked child, where the
 * lock may be held for ever, and if another tool's hook has led back here. */
static bool lock(sigset_t *saved) {
    if (getpid() != list.pid)
        return false;
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &all, saved);
    if (pthread_mutex_lock(&list.lock) == 0)
        return true;
    pthread_sigmask(SIG_SETMASK, saved, NULL);
    return false;
}

static void unlock(const sigset_t *saved) {
    pthread_mutex_unlock(&list.lock);
    pthread_sigmask(SIG_SETMASK, saved, NULL);
}

static size_t first_ending_after(uintptr_t address) {
    size_t low = 0;
    for (size_t high = list.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (pieces[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Ends that much of the block if there is no room. */
static void insert(struct piece piece) {
    if (list.count >= (piece.block ? PIECE_LIMIT : MOST_FOR_UNSAMPLED)) {
        block_shrink(piece.block, piece.end - piece.start);
        return;
    }
    size_t at = first_ending_after(piece.start);
    memmove(&pieces[at + 1], &pieces[at], (list.count - at) * sizeof piece);
    pieces[at] = piece;
    list.highest = larger(list.highest, ++list.count);
}

/* Whether anything was there. */
static bool cut(uintptr_t start, size_t size) {
    uintptr_t end = start + align_up(size, getpagesize());
    size_t first = first_ending_after(start), last = first;
    for (; last < list.count && pieces[last].start < end && start < end; last++)
        block_shrink(pieces[last].block,
                     smaller(pieces[last].end, end) - larger(pieces[last].start, start));
    if (first == last)
        return false;
    struct piece head = pieces[first], tail = pieces[last - 1];
    memmove(&pieces[first], &pieces[last], (list.count - last) * sizeof head);
    list.count -= last - first;
    if (head.start < start)
        insert((struct piece){head.start, start, head.block});
    if (tail.end > end)
        insert((struct piece){end, tail.end, tail.block});
    return true;
}

void mappings_add(const void *start, size_t size, uint32_t block) {
    sigset_t saved;
    if (!lock(&saved)) {
        block_end(block);
        return;
    }
    cut((uintptr_t)start, size);
    insert((struct piece){(uintptr_t)start, (uintptr_t)start + size, block});
    unlock(&saved);
}

void mappings_remove(const void *start, size_t size) {
    sigset_t saved;
    if (list.count && lock(&saved)) {
        cut((uintptr_t)start, size);
        unlock(&saved);
    }
}

void *mappings_remap(remap_function *remap, void *old, size_t old_size, size_t size, int flags,
                     void *wanted, bool *was_anonymous) {
    sigset_t saved;
    bool is_locked = lock(&saved);
    void *result = remap(old, old_size, size, flags, wanted);
    *was_anonymous = false;
    if (!is_locked)
        return result;
    if (result != MAP_FAILED) {
        *was_anonymous = cut((uintptr_t)old, old_size);
        cut((uintptr_t)result, size);
    }
    unlock(&saved);
    return result;
}

size_t mappings_memory(void) {
    return list.highest * sizeof *pieces;
}
