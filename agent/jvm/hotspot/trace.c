#include "agent/jvm/hotspot/backend.h"

const struct hotspot *backend_hotspot_vm;

HOT_CODE void backend_hotspot_trace(void *walker, const struct trace_request *request,
                                    struct trace *trace) {
    walker_walk(walker, &request->walk, trace);
}

HOT_CODE void backend_hotspot_trace_delivered(void *walker) {
    walker_trace_delivered(walker);
}

bool backend_hotspot_awaits_monitor(const struct thread *thread) {
    return java_thread_awaits_monitor(backend_hotspot_vm, thread->vm_thread);
}

uint64_t backend_hotspot_java_thread_id(const struct thread *thread) {
    return java_thread_current_id(backend_hotspot_vm, thread->vm_thread);
}

bool backend_hotspot_thread_name(const struct thread *thread, char *name, size_t capacity) {
    return java_thread_name(backend_hotspot_vm, thread->vm_thread, name, capacity);
}
