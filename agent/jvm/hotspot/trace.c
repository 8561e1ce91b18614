#include "agent/jvm/hotspot/backend.h"

struct thread_facts backend_hotspot_facts;

HOT_CODE void backend_hotspot_trace(void *walker, const struct trace_request *request,
                                    struct trace *trace) {
    walker_walk(walker, &request->walk, trace);
}

HOT_CODE void backend_hotspot_trace_delivered(void *walker) {
    walker_trace_delivered(walker);
}

bool backend_hotspot_awaits_monitor(const struct thread *thread) {
    return thread_facts_awaits_monitor(&backend_hotspot_facts, thread->vm_thread);
}

uint64_t backend_hotspot_java_thread_id(const struct thread *thread) {
    return thread_facts_current_id(&backend_hotspot_facts, thread->vm_thread);
}

bool backend_hotspot_thread_name(const struct thread *thread, char *name, size_t capacity) {
    return thread_facts_name(&backend_hotspot_facts, thread->vm_thread, name, capacity);
}
