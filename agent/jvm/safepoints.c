/* HotSpot keeps the start and the end of its latest safepoint in two variables, whatever its flags
 * say. Polling them would miss safepoints and wake an idle process, so they are read by the VM
 * thread itself, in a call to the C library that it makes during each one:
 *
 * - From JDK 13 on, syscall(), with which it wakes the threads that it has stopped.
 * - Before that, clock_gettime(), as it makes no other.
 *
 * Only a pointer to that function is changed, and no code. The end is not known yet in that call,
 * so it is read during the next safepoint, or by whoever asks for the latest. */
#include "agent/jvm/safepoints.h"

#include "agent/jvm/jvm.h"
#include "agent/jvm/jvm_library.h"
#include "support/clock.h"
#include "support/peek.h"
#include "walker/elf/imports.h"
#include "walker/elf/symbol_table.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FIRST_JDK_WITH_BARRIER = 13,
    BARRIER_SIZE = 32, /* at most */
    VIRTUAL_FUNCTIONS_SEARCHED = 12,
    LONGEST_NAME = 64,
};

typedef long syscall_function(long number, ...);
typedef int clock_function(clockid_t clock, struct timespec *time);

/* Set before a hook is, and then left alone. */
static struct {
    safepoint_listener *listener;
    const _Atomic int64_t *start, *end;
    int64_t origin;                     /* of those two, on the steady clock */
    const _Atomic uint32_t *full_count; /* of collections; may be NULL */

    syscall_function *syscall;
    const _Atomic int64_t *time_between; /* the latest two safepoints */
    const uintptr_t *barrier;
    const _Atomic int32_t *operation_type;
    const char *const *operation_names;

    clock_function *clock;
    pthread_t vm_thread;
    const _Atomic uintptr_t *operation;
} jvm;

/* Only the VM thread writes this. */
static struct {
    _Atomic int64_t start;
    _Atomic uintptr_t operation; /* its name; or before JDK 13 its vtable, and 0 for none */
    atomic_bool has_counted_full_gc;
    _Atomic uint32_t full_count;
    _Atomic uintptr_t next_operation;
} seen;

static uint32_t count_full_gcs(void) {
    return jvm.full_count ? *jvm.full_count : 0;
}

static uintptr_t new_operation(void) {
    return jvm.operation_names ? (uintptr_t)jvm.operation_names[*jvm.operation_type]
                               : seen.next_operation;
}

static struct safepoint describe_seen(void) {
    int64_t start = seen.start, end = *jvm.end;
    /* From JDK 13 on, the next one clears the end as it starts. */
    if (!end && jvm.time_between && *jvm.start != start)
        end = *jvm.start - *jvm.time_between;
    return (struct safepoint){.start = jvm.origin + start,
                              .end = end < start ? INT64_MAX : jvm.origin + end,
                              .operation = seen.operation,
                              .has_counted_full_gc = seen.has_counted_full_gc};
}

static void observe_safepoint(void) {
    if (seen.start != *jvm.start) {
        struct safepoint previous = describe_seen();
        if (seen.start)
            jvm.listener(&previous);
        seen.operation = new_operation();
        seen.has_counted_full_gc = false;
        seen.start = *jvm.start;
    }
    if (seen.full_count != count_full_gcs()) {
        seen.has_counted_full_gc = true;
        seen.full_count = count_full_gcs();
    }
}

static long observe_and_syscall(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_futex && (int)b == FUTEX_WAKE_PRIVATE &&
        (uintptr_t)a - *jvm.barrier < BARRIER_SIZE)
        observe_safepoint();
    return jvm.syscall(number, a, b, c, d, e, f);
}

/* The last call before a safepoint is the one that reads its start. By its end the operation is
 * gone. */
static void look_ahead(void) {
    uintptr_t operation = *jvm.operation;
    seen.next_operation = operation ? peek_word(operation) : 0;
    seen.full_count = count_full_gcs();
}

__attribute__((noinline)) static void observe_vm_thread(void) {
    if (*jvm.start > *jvm.end)
        observe_safepoint();
    else
        look_ahead();
}

static int observe_and_read_clock(clockid_t clock, struct timespec *time) {
    if (UNLIKELY(pthread_equal(pthread_self(), jvm.vm_thread)))
        observe_vm_thread();
    return jvm.clock(clock, time);
}

static bool hook_barrier(struct modules *modules) {
    enum {
        START,
        END,
        TIME_BETWEEN,
        TYPE,
        NAMES,
        BARRIER,
        COUNT
    };
    struct symbol_query symbols[COUNT] = {
        [START].name = "_ZN16SafepointTracing29_last_safepoint_begin_time_nsE",
        [END].name = "_ZN16SafepointTracing27_last_safepoint_end_time_nsE",
        [TIME_BETWEEN].name = "_ZN16SafepointTracing17_last_app_time_nsE",
        [TYPE].name = "_ZN16SafepointTracing13_current_typeE",
        [NAMES].name = "_ZN12VM_Operation6_namesE",
        [BARRIER].name = "_ZN20SafepointSynchronize13_wait_barrierE",
    };
    struct import import;
    if (!modules_find_symbols(modules, jvm_library_address(), symbols, COUNT) ||
        !import_find(jvm_library(), "syscall", &import))
        return false;
    jvm.start = (void *)symbols[START].address;
    jvm.end = (void *)symbols[END].address;
    jvm.time_between = (void *)symbols[TIME_BETWEEN].address;
    jvm.operation_type = (void *)symbols[TYPE].address;
    jvm.operation_names = (void *)symbols[NAMES].address;
    jvm.barrier = (void *)symbols[BARRIER].address;
    /* A bound slot may hold another agent's hook. */
    jvm.syscall = import.is_bound ? *import.slot : (void *)syscall;
    return import_redirect(&import, observe_and_syscall);
}

static bool hook_clock(struct modules *modules, const struct vm_structs *structs) {
    enum {
        START,
        END,
        ORIGIN,
        OPERATION,
        VM_THREAD,
        CLOCK,
        COUNT
    };
    struct symbol_query symbols[COUNT] = {
        [START].name = "_ZN14RuntimeService16_safepoint_timerE",
        [END].name = "_ZN14RuntimeService10_app_timerE",
        [ORIGIN].name = "_ZL18initial_time_count",
        [OPERATION].name = "_ZN8VMThread17_cur_vm_operationE",
        [VM_THREAD].name = "_ZN8VMThread10_vm_threadE",
        [CLOCK].name = "_ZN2os5Linux14_clock_gettimeE",
    };
    int32_t os_thread = vm_offset(structs, "JavaThread|Thread", "_osthread");
    int32_t id = vm_offset(structs, "OSThread", "_pthread_id");
    if (os_thread < 0 || id < 0 ||
        !modules_find_symbols(modules, jvm_library_address(), symbols, COUNT))
        return false;
    jvm.start = (void *)symbols[START].address;
    jvm.end = (void *)symbols[END].address;
    jvm.origin = (int64_t)peek64(symbols[ORIGIN].address);
    jvm.operation = (void *)symbols[OPERATION].address;
    jvm.vm_thread =
        (pthread_t)peek_word(peek_word(peek_word(symbols[VM_THREAD].address) + os_thread) + id);
    clock_function *_Atomic *slot = (void *)symbols[CLOCK].address;
    if (!jvm.vm_thread || !(jvm.clock = *slot))
        return false;
    look_ahead();
    *slot = observe_and_read_clock;
    return true;
}

bool safepoints_watch(struct modules *modules, safepoint_listener *listener, struct error *error) {
    const struct vm_structs *structs = jvm_library_structs();
    if (!structs)
        return fail(error, "this JVM does not tell of its other pauses");
    jvm.listener = listener;
    /* The count of full collections is not described, but follows that of all. */
    int32_t count = vm_offset(structs, "CollectedHeap", "_total_collections");
    if (count >= 0 && jvm_library_heap())
        jvm.full_count = (const _Atomic uint32_t *)(jvm_library_heap() + count) + 1;
    seen.full_count = count_full_gcs();
    return (jvm_feature_version() >= FIRST_JDK_WITH_BARRIER ? hook_barrier(modules)
                                                            : hook_clock(modules, structs)) ||
           fail(error, "libjvm.so lacks the symbols that tell of its other pauses");
}

size_t safepoints_latest(struct safepoint latest[SAFEPOINTS_LATEST]) {
    size_t count = 0;
    if (seen.start)
        latest[count++] = describe_seen();
    int64_t start = *jvm.start;
    if (start != seen.start && *jvm.end < start)
        latest[count++] =
            (struct safepoint){.start = jvm.origin + start,
                               .end = INT64_MAX,
                               .operation = new_operation(),
                               .has_counted_full_gc = seen.full_count != count_full_gcs()};
    return count;
}

/* One of an operation's virtual functions is VM_Name::type(). */
static void name_by_vtable(uintptr_t vtable, struct modules *modules, char name[LONGEST_NAME]) {
    static const char prefix[] = "VM_", suffix[] = "::type";
    struct buffer function = {0};
    for (size_t i = 0; i < VIRTUAL_FUNCTIONS_SEARCHED && !name[0]; i++) {
        struct native_site site;
        if (modules_resolve(modules, peek_word(vtable + i * sizeof vtable), &site) ==
            NATIVE_NO_MODULE)
            continue;
        buffer_truncate(&function, 0);
        modules_append_name(modules, site.address, &function);
        const char *end = function.failed ? NULL : strstr(function.data, suffix);
        if (end && strncmp(function.data, prefix, strlen(prefix)) == 0) {
            const char *start = function.data + strlen(prefix);
            memcpy(name, start, smaller(end - start, LONGEST_NAME - 1));
        }
    }
    buffer_free(&function);
}

/* The concurrent collectors count each of their cycles as a full collection. */
static bool is_full_gc(const struct safepoint *safepoint, const char *name) {
    if (strncmp(name, "Shenandoah", strlen("Shenandoah")) == 0)
        return strstr(name, "FullGC") != NULL;
    return safepoint->has_counted_full_gc && name[0] != 'Z' && name[0] != 'X' &&
           strncmp(name, "CMS", strlen("CMS")) != 0;
}

void safepoint_append_cause(const struct safepoint *safepoint, struct modules *modules,
                            struct buffer *cause) {
    char found[LONGEST_NAME] = "";
    const char *name = jvm.operation_names ? (const char *)safepoint->operation : "Cleanup";
    if (!jvm.operation_names && safepoint->operation) {
        name_by_vtable(safepoint->operation, modules, found);
        name = found[0] ? found : "Safepoint";
    }
    buffer_printf(cause, is_full_gc(safepoint, name) ? "Full GC (%s)" : "%s", name);
}
