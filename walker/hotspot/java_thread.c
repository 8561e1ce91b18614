#include "walker/hotspot/java_thread.h"

#include "support/peek.h"
#include "walker/hotspot/heap.h"

bool java_thread_awaits_monitor(const struct hotspot *vm, uintptr_t thread) {
    const struct thread_layout *layout = &vm->thread;
    if (!thread)
        return false;
    if (layout->os_state == ABSENT || layout->monitor_wait == ABSENT)
        return (int32_t)peek32(thread + layout->state) == layout->blocked;
    uintptr_t os_thread = peek64(thread + layout->os_thread);
    return os_thread && (int32_t)peek32(os_thread + layout->os_state) == layout->monitor_wait;
}

/* A collection may be moving the object, so this can read anything. But only the virtual thread
 * that is mounted here refers to this carrier, and that cannot change during a pause. */
static uint64_t mounted_id_in_pause(const struct hotspot *vm, uintptr_t thread) {
    struct heap_reader heap = {.layout = &vm->heap};
    if (!atomic_load_explicit(&vm->heap.is_known, memory_order_acquire) ||
        vm->heap.references != REFERENCES_PLAIN)
        return 0;
    uintptr_t object = heap_virtual_thread(&heap, vm, thread);
    uint64_t id = object ? peek64(object + vm->heap.thread_id) : 0;
    uintptr_t carrier = heap_handle(&heap, thread + vm->thread.carrier_handle);
    return carrier && heap_field(&heap, object, vm->heap.thread_carrier) == carrier ? id : 0;
}

uint64_t java_thread_current_id(const struct hotspot *vm, uintptr_t thread) {
    if (thread && vm->thread.current_id != ABSENT)
        return peek64(thread + vm->thread.current_id);
    struct heap_reader heap;
    if (!thread)
        return 0;
    if (!heap_begin(vm, &heap))
        return mounted_id_in_pause(vm, thread);
    uintptr_t object = heap_handle(&heap, thread + vm->thread.virtual_thread_handle);
    uint64_t id = object ? peek64(object + vm->heap.thread_id) : 0;
    return heap_end(&heap) ? id : 0;
}

bool java_thread_name(const struct hotspot *vm, uintptr_t thread, char *name, size_t capacity) {
    struct heap_reader heap;
    return thread && heap_begin(vm, &heap) &&
           heap_thread_name(&heap, heap_handle(&heap, thread + vm->thread.carrier_handle), name,
                            capacity) &&
           heap_end(&heap);
}

bool java_thread_describe_allocation(const struct hotspot *vm, uintptr_t thread, uintptr_t object,
                                     struct allocation *allocation) {
    const struct thread_layout *layout = &vm->thread;
    if (!thread || layout->tlab_start == ABSENT || layout->tlab_top == ABSENT ||
        layout->tlab_end == ABSENT || layout->allocated_bytes == ABSENT)
        return false;
    uintptr_t start = peek64(thread + layout->tlab_start);
    size_t used = peek64(thread + layout->tlab_top) - start;
    allocation->buffer_size = peek64(thread + layout->tlab_end) - start;
    allocation->offset = object - start < used ? (int64_t)(object - start) : -1;
    allocation->thread_total = peek64(thread + layout->allocated_bytes) + used;
    /* A collection may be taking the buffer away. */
    return used <= allocation->buffer_size && peek64(thread + layout->tlab_start) == start;
}
