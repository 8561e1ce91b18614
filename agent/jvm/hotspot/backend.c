#include "agent/jvm/hotspot/backend.h"

#include "agent/base/notices.h"
#include "arch/host.h"
#include "support/clock.h"
#include "support/peek.h"
#include "walker/elf/symbol_table.h"

#include <pthread.h>
#include <unistd.h>

static bool describe_thread(JNIEnv *jni, jthread java_thread,
                            struct thread_description *description) {
    struct hotspot_thread found;
    if (!hotspot_describe_thread(backend_hotspot_vm, jni, java_thread, &found))
        return false;
    *description = (struct thread_description){found.tid, found.stack_low, found.stack_high};
    return true;
}

static void thread_joined(struct thread *thread, JNIEnv *jni, jthread java_thread,
                          bool is_current) {
    struct hotspot_thread found;
    if (is_current)
        thread->vm_thread = hotspot_thread_of_env(backend_hotspot_vm, jni);
    else if (hotspot_describe_thread(backend_hotspot_vm, jni, java_thread, &found))
        thread->vm_thread = found.vm_thread;
}

/* A local reference points to the object's address. */
static bool describe_allocation(JNIEnv *jni, jobject object, struct allocation *allocation) {
    return java_thread_describe_allocation(backend_hotspot_vm,
                                           hotspot_thread_of_env(backend_hotspot_vm, jni),
                                           peek64((uintptr_t)object), allocation);
}

static bool watches_for_leaving(JNIEnv *jni) {
    uintptr_t own = hotspot_thread_of_env(backend_hotspot_vm, jni);
    /* musl has fewer keys than glibc's headers say, and does not check the one that it is given. */
    long keys = sysconf(_SC_THREAD_KEYS_MAX);
    for (long key = 0; key < keys && !backend_hotspot_thread_key; key++) {
        if ((uintptr_t)pthread_getspecific(key) == own)
            backend_hotspot_thread_key = key + 1;
    }
    return backend_hotspot_thread_key != 0;
}

static void *tracer_new(struct modules *modules, bool is_small) {
    struct walker *walker = walker_new(host_cpu(), modules, backend_hotspot_vm);
    if (walker && is_small)
        walker_make_small(walker);
    return walker;
}

static void tracer_free(void *walker) {
    walker_free(walker);
}

static void tracer_tend(void *walker) {
    walker_tend(walker);
}

static size_t tracer_memory(const void *walker) {
    return walker_memory(walker);
}

static void tracer_limit_memory(void *walker, size_t bytes) {
    walker_limit_memory(walker, bytes);
}

static void *reader_new(struct modules *modules) {
    return trace_reader_new(host_cpu(), modules);
}

static void reader_free(void *reader) {
    trace_reader_free(reader);
}

static size_t reader_memory(const void *reader) {
    return trace_reader_memory(reader);
}

static uint32_t read_trace(void *reader, const void *bytes, size_t size, struct stack *stack) {
    trace_reader_read(reader, bytes, size, stack);
    return trace_reader_generation(reader);
}

/* A JVM that has just started has no compiled code to check, so that is tried ever more seldom. */
static void check_compiled_code(void) {
    static int64_t due, pause = SECOND / 4;
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (now < due)
        return;
    struct error error;
    enum hotspot_check check = hotspot_check_compiled_code(backend_hotspot_vm, &error);
    pause *= 2;
    due = check == HOTSPOT_CHECK_UNDECIDED ? now + pause : INT64_MAX;
    if (check == HOTSPOT_CHECK_FAILED)
        notice_raise("wrong_layout", LOG_LEVEL_WARN,
                     "%s, so stacks may be false; use backend=portable", error.text);
}

/* Any JVMTI capability makes the JVM expect redefinitions, and a walk that had to expect them too
 * would check every method's names. Its symbols tell of those that really happen. */
static void watch_redefinitions(struct modules *modules) {
    static bool has_searched;
    struct method_layout *layout = &backend_hotspot_vm->method;
    if (has_searched || !layout->may_redefine || !peek8(layout->may_redefine))
        return;
    has_searched = true;
    struct symbol_query symbols[] = {{.name = "_ZN11JvmtiExport19_redefinition_countE"},
                                     {.name = "_ZN11JvmtiExport22_has_redefined_a_classE"}};
    (void)modules_find_symbols(modules, layout->may_redefine, symbols, COUNT_OF(symbols));
    layout->redefinition_count = symbols[0].address;
    if (symbols[1].address)
        layout->may_redefine = symbols[1].address;
}

static void update(struct modules *modules) {
    watch_redefinitions(modules);
    check_compiled_code();
}

const struct backend *backend_hotspot(struct hotspot *calibrated) {
    static const struct backend backend = {
        .name = "hotspot",
        .copies_names = true,
        .describe_thread = describe_thread,
        .thread_joined = thread_joined,
        .watches_for_leaving = watches_for_leaving,
        .awaits_monitor = backend_hotspot_awaits_monitor,
        .java_thread_id = backend_hotspot_java_thread_id,
        .thread_name = backend_hotspot_thread_name,
        .describe_allocation = describe_allocation,
        .tracer_new = tracer_new,
        .tracer_free = tracer_free,
        .tracer_tend = tracer_tend,
        .tracer_memory = tracer_memory,
        .tracer_limit_memory = tracer_limit_memory,
        .trace = backend_hotspot_trace,
        .trace_delivered = backend_hotspot_trace_delivered,
        .reader_new = reader_new,
        .reader_free = reader_free,
        .reader_memory = reader_memory,
        .read = read_trace,
        .update = update,
    };
    backend_hotspot_vm = calibrated;
    return &backend;
}
