#include "agent/sources/lock/heap_locks.h"

#include "agent/sources/lock/monitors.h"
#include "support/peek.h"
#include "walker/hotspot/vm_structs.h"

#include <stdio.h>

enum {
    DEEPEST_CLASS = 16,
    LONGEST_NAME = 256,
    KNOWN_CLASSES = 16,
};

static const char *const queue_classes[] = {
    "java/util/concurrent/locks/AbstractQueuedSynchronizer",
    "java/util/concurrent/locks/AbstractQueuedLongSynchronizer",
};

static struct {
    const struct hotspot *vm;
    const struct container_layout *layout;
    int32_t super;
    struct blocker_offsets offsets;
    struct queue_offsets queues[COUNT_OF(queue_classes)]; /* the tail is 0 if not understood */
    /* A class may be unloaded, so these last for one listing. */
    struct known_class {
        uintptr_t class;
        uint64_t turn;
        enum blocker_kind kind;
    } classes[KNOWN_CLASSES];
} known;

bool heap_locks_open(JNIEnv *jni, const struct hotspot *vm, const struct container_layout *layout) {
    if (known.vm)
        return true;
    known.layout = layout;
    known.super = vm_offset(vm->structs, "Klass", "_super");
    for (size_t i = 0; i < COUNT_OF(queue_classes); i++) {
        if (!blockers_find_queue(jni, queue_classes[i], &known.queues[i]))
            known.queues[i].tail = 0;
    }
    if (known.super != ABSENT && blockers_find_offsets(jni, &known.offsets))
        known.vm = vm;
    return known.vm != NULL;
}

static uintptr_t class_of(uintptr_t object) {
    return class_decode(&known.layout->classes, peek64(object + known.layout->classes.word));
}

static void read_name(uintptr_t class, char name[LONGEST_NAME]) {
    const struct method_layout *layout = &known.vm->method;
    uintptr_t symbol = peek64(class + layout->class_name);
    size_t size = smaller(peek16(symbol + layout->symbol_length), LONGEST_NAME - 1);
    name[peek_bytes(symbol + layout->symbol_body, name, size)] = '\0';
}

static enum blocker_kind kind_of(uintptr_t class, uint64_t turn) {
    struct known_class *cached = &known.classes[(class >> 9) % KNOWN_CLASSES];
    if (cached->class == class && cached->turn == turn)
        return cached->kind;
    *cached = (struct known_class){class, turn, BLOCKER_OTHER};
    for (int i = 0; class && i < DEEPEST_CLASS && cached->kind == BLOCKER_OTHER; i++) {
        char name[LONGEST_NAME];
        read_name(class, name);
        cached->kind = blockers_kind_of_class(name);
        class = peek64(class + known.super);
    }
    return cached->kind;
}

bool heap_locks_awaited_by(const struct listing *listing, const struct listed_thread *thread,
                           struct heap_lock *lock) {
    struct heap_reader heap = listing_reader(listing, thread);
    lock->address = heap_field(&heap, thread->object.address, known.offsets.park_blocker);
    if (!lock->address || listing_state(listing, thread) == VIRTUAL_ELSEWHERE)
        return false;
    lock->class = class_of(lock->address);
    lock->kind = kind_of(lock->class, listing->turn);
    return lock->kind != BLOCKER_OTHER &&
           (lock->kind != BLOCKER_OWNABLE ||
            heap_field(&heap, lock->address, known.offsets.owner)) &&
           heap_end(&heap);
}

void heap_locks_signature(const struct heap_lock *lock, char *signature, size_t capacity) {
    char name[LONGEST_NAME];
    read_name(lock->class, name);
    (void)snprintf(signature, capacity, "L%s;", name);
}

bool heap_locks_thread_at(const struct listing *listing, uintptr_t field,
                          struct listed_thread *thread, bool *is_virtual) {
    struct heap_reader heap = listing_reader(listing, &(struct listed_thread){0});
    uintptr_t object = heap_field(&heap, field, 0);
    if (!object)
        return false;
    *thread = (struct listed_thread){{object, heap.watch_count ? heap.watches[0] : 0},
                                     peek64(object + heap.layout->thread_id),
                                     1};
    *is_virtual = class_of(object) == known.layout->virtual_thread_class;
    return heap_end(&heap);
}

static const struct queue_offsets *queue_of(uintptr_t class) {
    for (int depth = 0; class && depth < DEEPEST_CLASS; depth++) {
        char name[LONGEST_NAME];
        read_name(class, name);
        for (size_t i = 0; i < COUNT_OF(queue_classes); i++) {
            if (strcmp(name, queue_classes[i]) == 0 && known.queues[i].tail)
                return &known.queues[i];
        }
        class = peek64(class + known.super);
    }
    return NULL;
}

bool heap_locks_list_queue(const struct listing *listing, const struct heap_lock *lock,
                           struct listed_thread *threads, size_t *count, size_t capacity) {
    const struct queue_offsets *queue = queue_of(lock->class);
    struct heap_reader heap = listing_reader(listing, &(struct listed_thread){0});
    uintptr_t node = queue ? heap_field(&heap, lock->address, queue->tail) : 0;
    size_t found = *count;
    for (size_t steps = found; node && steps < capacity; steps++) {
        bool is_virtual;
        if (heap_locks_thread_at(listing, node + queue->waiter, &threads[found], &is_virtual))
            found += is_virtual;
        node = heap_field(&heap, node, queue->previous);
    }
    if (!queue || node || !heap_end(&heap))
        return false;
    *count = found;
    return true;
}

/* A thread takes its lock stack along, in the first words of its newest chunk, and a collector may
 * compress those in place. */
static bool may_have_locked(const struct listing *listing, const struct listed_thread *thread,
                            uintptr_t object) {
    struct heap_reader heap = listing_reader(listing, thread);
    const struct heap_layout *layout = heap.layout;
    uintptr_t continuation = heap_field(&heap, thread->object.address, layout->thread_continuation);
    uintptr_t chunk = heap_field(&heap, continuation, layout->continuation_tail);
    if (!chunk)
        return false;
    struct chunk_bounds bounds = heap_chunk_bounds(layout, chunk);
    uintptr_t end = smaller(bounds.top, bounds.start + LOCK_STACK_CAPACITY * sizeof end);
    for (uintptr_t at = bounds.start; at < end; at += sizeof at) {
        heap.watch_count = 0;
        if (peek64(at) == object || (peek32(at) && heap_field(&heap, at, 0) == object))
            return true;
    }
    return false;
}

/* How many of those words are in use is not told, so there may be stale ones. The owner's is there
 * too, though: if all threads are listed and only one has the object, it is that one. */
const struct listed_thread *heap_locks_anonymous_owner(const struct listing *listing,
                                                       uintptr_t monitor) {
    struct heap_reader heap = listing_reader(listing, &(struct listed_thread){0});
    uintptr_t object = monitors_object(&heap, monitor);
    if (!object || listing->is_subset || listing->lacks_root)
        return NULL;
    const struct listed_thread *owner = NULL;
    for (size_t i = 0; i < listing->thread_count; i++) {
        if (!may_have_locked(listing, &listing->threads[i], object))
            continue;
        if (owner)
            return NULL;
        owner = &listing->threads[i];
    }
    return heap_end(&heap) && !monitors_mounted_anonymous_owner(monitor) ? owner : NULL;
}
