#include "agent/jvm/hotspot/backend.h"
#include <pthread.h>

struct hotspot *backend_hotspot_vm;

HOT_DATA atomic_uint backend_hotspot_thread_key;

/* HotSpot clears its key before it frees the JavaThread. */
static uintptr_t own_vm_thread(const struct thread *thread) {
    unsigned key = backend_hotspot_thread_key;
    uintptr_t vm_thread = thread->vm_thread;
    return !key || (uintptr_t)pthread_getspecific(key - 1) == vm_thread ? vm_thread : 0;
}

HOT_CODE void backend_hotspot_trace(void *walker, const struct trace_request *request,
                                    struct trace *trace) {
    struct walk_request walk = request->walk;
    walk.vm_thread = own_vm_thread(request->thread);
    walker_walk(walker, &walk, trace);
}

HOT_CODE void backend_hotspot_trace_delivered(void *walker) {
    walker_trace_delivered(walker);
}

bool backend_hotspot_awaits_monitor(const struct thread *thread) {
    return java_thread_awaits_monitor(backend_hotspot_vm, own_vm_thread(thread));
}

uint64_t backend_hotspot_java_thread_id(const struct thread *thread) {
    return java_thread_current_id(backend_hotspot_vm, own_vm_thread(thread));
}

bool backend_hotspot_thread_name(const struct thread *thread, char *name, size_t capacity) {
    return java_thread_name(backend_hotspot_vm, own_vm_thread(thread), name, capacity);
}
