/* A monitor names its owner in one of four ways. Up to JDK 23 it has the JavaThread, and from 24 on
 * the Java thread's id. But an owner that locked the object before anyone contended does not know
 * of the monitor. That has then an address in the owner's stack or, with the newer locking, only
 * says that some thread has the object on its lock stack. */
#include "agent/sources/lock/monitors.h"

#include "agent/jvm/hotspot/backend.h"
#include "support/peek.h"
#include "walker/hotspot/heap.h"
#include "walker/hotspot/vm_structs.h"

#include <pthread.h>

enum {
    ANONYMOUS_OWNER = 1,
    DEFLATING = 2,
    MARK_TAG_MASK = 3,
    MARK_HAS_MONITOR = 2,
    MOST_NOTES = 16,
};

#define NOTE_LIFETIME (900 * MILLISECOND)

static struct {
    pthread_mutex_t lock;
    struct note {
        uintptr_t monitor;
        uint64_t java_id;
        int64_t time;
    } list[MOST_NOTES];
} notes = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct {
    const struct hotspot *_Atomic vm; /* written last */
    int32_t pending, owner, object, stack_locker;
    int32_t lock_stack, lock_stack_top, lock_stack_base;
    bool has_table; /* an object's header does not lead to its monitor */
} layout;

bool monitors_open(void) {
    const struct hotspot *vm = backend_hotspot_vm;
    if (layout.vm || !vm)
        return layout.vm != NULL;
    const struct vm_structs *structs = vm->structs;
    layout.pending = vm_offset(structs, "JavaThread|Thread", "_current_pending_monitor");
    layout.owner = vm_offset(structs, "ObjectMonitor", "_owner");
    layout.object = vm_offset(structs, "ObjectMonitor", "_object");
    layout.stack_locker = vm_offset(structs, "ObjectMonitor", "_stack_locker");
    layout.lock_stack = vm_offset(structs, "JavaThread", "_lock_stack");
    layout.lock_stack_top = vm_offset(structs, "LockStack", "_top");
    layout.lock_stack_base = vm_offset(structs, "LockStack", "_base[0]");
    layout.has_table = vm_flag_is_on(structs, "UseObjectMonitorTable");
    if (layout.pending != ABSENT && layout.owner != ABSENT)
        layout.vm = vm;
    return layout.vm != NULL;
}

uintptr_t monitors_being_entered(JNIEnv *jni, jobject object) {
    if (!layout.vm)
        return 0;
    uintptr_t pending = peek64(hotspot_thread_of_env(layout.vm, jni) + layout.pending);
    if (pending || layout.has_table)
        return pending;
    /* Older JVMs note that only after the event. */
    uintptr_t mark = peek64(peek64((uintptr_t)object));
    return (mark & MARK_TAG_MASK) == MARK_HAS_MONITOR ? mark - MARK_HAS_MONITOR : 0;
}

uintptr_t monitors_awaited_by(const struct thread *thread) {
    uintptr_t vm_thread = thread->vm_thread;
    return layout.vm && vm_thread ? peek64(vm_thread + layout.pending) : 0;
}

static struct thread *thread_at_address(uintptr_t address) {
    for (struct thread *thread = NULL; (thread = thread_after(thread));) {
        if (thread->vm_thread == address ||
            (thread->vm_thread && thread->stack_low <= address && address < thread->stack_high))
            return thread;
    }
    return NULL;
}

static bool has_on_lock_stack(uintptr_t vm_thread, uintptr_t object) {
    uintptr_t stack = vm_thread + layout.lock_stack;
    uintptr_t top = vm_thread + peek32(stack + layout.lock_stack_top);
    uintptr_t at = stack + layout.lock_stack_base;
    for (size_t i = 0; i < LOCK_STACK_CAPACITY && at < top; i++, at += sizeof at) {
        if (peek64(at) == object)
            return true;
    }
    return false;
}

uintptr_t monitors_object(struct heap_reader *heap, uintptr_t monitor) {
    return layout.object == ABSENT ? 0 : heap_handle(heap, monitor + layout.object);
}

struct thread *monitors_mounted_anonymous_owner(uintptr_t monitor) {
    uintptr_t locker = layout.stack_locker == ABSENT ? 0 : peek64(monitor + layout.stack_locker);
    if (locker)
        return thread_at_address(locker);
    struct heap_reader heap;
    if (layout.lock_stack == ABSENT || layout.lock_stack_top == ABSENT ||
        layout.lock_stack_base == ABSENT || !heap_begin(layout.vm, &heap))
        return NULL;
    uintptr_t object = monitors_object(&heap, monitor);
    for (struct thread *thread = NULL; object && (thread = thread_after(thread));) {
        uintptr_t vm_thread = thread->vm_thread;
        if (vm_thread && has_on_lock_stack(vm_thread, object))
            return heap_end(&heap) ? thread : NULL;
    }
    return NULL;
}

void monitors_note_anonymous_owner(uintptr_t monitor, uint64_t java_id) {
    pthread_mutex_lock(&notes.lock);
    struct note *place = notes.list;
    for (size_t i = 0; i < MOST_NOTES && place->monitor != monitor; i++) {
        if (notes.list[i].monitor == monitor || notes.list[i].time < place->time)
            place = &notes.list[i];
    }
    *place = (struct note){monitor, java_id, clock_now(CLOCK_MONOTONIC)};
    pthread_mutex_unlock(&notes.lock);
}

static uint64_t noted_owner(uintptr_t monitor) {
    int64_t oldest = clock_now(CLOCK_MONOTONIC) - NOTE_LIFETIME;
    uint64_t java_id = 0;
    pthread_mutex_lock(&notes.lock);
    for (size_t i = 0; i < MOST_NOTES; i++) {
        if (notes.list[i].monitor == monitor && notes.list[i].time > oldest)
            java_id = notes.list[i].java_id;
    }
    pthread_mutex_unlock(&notes.lock);
    return java_id;
}

bool monitors_find_owner(uintptr_t monitor, struct monitor_owner *owner) {
    if (!layout.vm || !monitor)
        return false;
    uint64_t word = peek64(monitor + layout.owner);
    *owner = (struct monitor_owner){.witness = {.address = monitor + layout.owner, .value = word}};
    bool has_ids = layout.vm->thread.current_id != ABSENT;
    if (word == ANONYMOUS_OWNER) {
        owner->is_anonymous = true;
        owner->thread = monitors_mounted_anonymous_owner(monitor);
        owner->java_id = owner->thread ? 0 : noted_owner(monitor);
        return owner->thread || has_ids;
    }
    if (word > DEFLATING && has_ids)
        owner->java_id = word;
    else if (word > DEFLATING)
        owner->thread = thread_at_address(word);
    return owner->thread || owner->java_id;
}
