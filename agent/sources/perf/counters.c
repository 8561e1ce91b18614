#include "agent/sources/perf/counters.h"

#include "agent/base/budget.h"
#include "agent/base/notices.h"
#include "agent/sources/cpu/signals.h"
#include "agent/threads/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_COUNTERS = 4096,
    /* They take at most one in this many of the descriptors, and none of the last that many. */
    DESCRIPTOR_SHARE = 4,
};

static const struct {
    uint32_t type;
    uint64_t config;
} kinds[COUNTER_KINDS] = {
    [COUNTER_CPU] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    [COUNTER_PAGE_FAULTS] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    [COUNTER_CONTEXT_SWITCHES] = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    [COUNTER_CYCLES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    [COUNTER_CACHE_MISSES] = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
};

static atomic_bool leaves_out_kernel[COUNTER_KINDS];
static atomic_int overflow_signal;

static int open_event(enum counter_kind kind, pid_t tid, uint64_t period, bool without_kernel) {
    struct perf_event_attr attributes = {
        .type = kinds[kind].type,
        .size = sizeof attributes,
        .config = kinds[kind].config,
        .sample_period = period,
        .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN,
        .wakeup_events = 1,
        .disabled = true,
        .exclude_kernel = without_kernel,
        .exclude_hv = true,
        .exclude_callchain_user = true,
    };
    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static const char *remedy(int problem) {
    if (problem == EACCES || problem == EPERM || problem == ENOSYS)
        return "set kernel.perf_event_paranoid=1 or grant CAP_PERFMON, and in a container allow "
               "the call";
    if (problem == EMFILE || problem == ENFILE)
        return "raise `ulimit -n`";
    return "this machine has no such counter";
}

bool counters_probe(enum counter_kind kind, bool needs_kernel, struct error *error) {
    int descriptor = open_event(kind, 0, INT32_MAX, false);
    /* Any user may count what happens in user code, but no thread is switched there. */
    leaves_out_kernel[kind] =
        descriptor < 0 && errno == EACCES && !needs_kernel && kind != COUNTER_CONTEXT_SWITCHES;
    if (leaves_out_kernel[kind])
        descriptor = open_event(kind, 0, INT32_MAX, true);
    if (descriptor < 0)
        return fail(error, "perf_event_open fails (%s): %s", strerror(errno), remedy(errno));
    close(descriptor);
    if (leaves_out_kernel[kind])
        notice_raise("perf_user_only", LOG_LEVEL_WARN,
                     "events inside the kernel are not counted: %s", remedy(EACCES));
    return true;
}

bool counters_prepare(struct error *error) {
    overflow_signal = signals_take_harmless();
    if (!overflow_signal)
        return fail(error, "perf events need SIGURG or SIGWINCH, and both are in use");
    if (counters)
        return true;
    struct counters *table = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED)
        return fail(error, "out of memory for perf events");
    madvise(table, sizeof *table, MADV_NOHUGEPAGE);
    table->page_size = (size_t)sysconf(_SC_PAGESIZE);
    counters = table;
    return true;
}

static size_t ring_size(void) {
    return RING_PAGES * counters->page_size;
}

size_t counters_memory(enum counter_kind kind) {
    return counters ? counters->open_count[kind] * (ring_size() + sizeof *counters->of_slot) : 0;
}

static size_t count_open(void) {
    size_t count = 0;
    for (enum counter_kind kind = 0; kind < COUNTER_KINDS; kind++)
        count += counters->open_count[kind];
    return count;
}

static size_t descriptor_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? smaller(limit.rlim_cur, INT32_MAX) : 0;
}

static bool refuse(const char *advice) {
    notice_raise("perf_events", LOG_LEVEL_WARN,
                 "some threads have no perf event, so their samples lack kernel frames and their "
                 "other perf events are not counted: %s",
                 advice);
    return false;
}

void counters_report(void) {
    if (counters && atomic_exchange(&counters->has_lost_descriptor, false))
        refuse("the application has closed their descriptors");
    if (counters && count_open() > 0 && !signals_is_ours(overflow_signal))
        notice_raise(
            "perf_signal", LOG_LEVEL_WARN,
            "the application has taken signal %d from perf events, so their samples may be "
            "missing, and with `kernel` those of CPU time too",
            (int)overflow_signal);
}

static bool route_signal(int descriptor, pid_t tid) {
    const struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = tid};
    return fcntl(descriptor, F_SETOWN_EX, &owner) == 0 &&
           fcntl(descriptor, F_SETSIG, (int)overflow_signal) == 0 &&
           fcntl(descriptor, F_SETFL, O_ASYNC) == 0;
}

/* NULL if it has worked, and otherwise what to do about it. */
static const char *map_ring(struct counter *counter, pid_t tid) {
    size_t limit = descriptor_limit();
    if ((size_t)counter->descriptor > limit - limit / DESCRIPTOR_SHARE)
        return remedy(EMFILE);
    if (!route_signal(counter->descriptor, tid) ||
        ioctl(counter->descriptor, PERF_EVENT_IOC_ID, &counter->id) != 0)
        return "the kernel will not signal them";
    void *ring =
        mmap(NULL, ring_size(), PROT_READ | PROT_WRITE, MAP_SHARED, counter->descriptor, 0);
    if (ring == MAP_FAILED)
        return "raise `ulimit -l` or kernel.perf_event_mlock_kb";
    counter->ring = (uintptr_t)ring;
    return NULL;
}

bool counter_open(const struct thread *thread, enum counter_kind kind, unsigned event,
                  uint64_t first_period, uint64_t period) {
    if (thread->number >= COUNTED_SLOTS || count_open() >= MOST_COUNTERS)
        return refuse("there are too many");
    if (count_open() >= descriptor_limit() / DESCRIPTOR_SHARE)
        return refuse(remedy(EMFILE));
    if (!budget_claim(count_open() * ring_size(), ring_size()))
        return refuse("raise memlimit");
    struct counter *counter = &counters->of_slot[thread->number][kind];
    counter->descriptor = open_event(kind, thread->tid, first_period, leaves_out_kernel[kind]);
    if (counter->descriptor < 0)
        return errno != ESRCH && refuse(remedy(errno));
    counter->event = (uint8_t)event;
    counter->is_stuck = false;
    counter->period = period;
    counter->present_period = first_period;
    counter->last_count = first_period - period;
    const char *advice = map_ring(counter, thread->tid);
    if (advice) {
        close(counter->descriptor);
        return !threads_has_ended(thread->tid) && refuse(advice);
    }
    counters->open_count[kind]++;
    if (ioctl(counter->descriptor, PERF_EVENT_IOC_ENABLE, 0) == 0)
        return true;
    counter_close(thread, kind);
    return refuse("the kernel will not start them");
}

void counter_close(const struct thread *thread, enum counter_kind kind) {
    if (!counters || thread->number >= COUNTED_SLOTS)
        return;
    struct counter *counter = &counters->of_slot[thread->number][kind];
    uintptr_t ring = atomic_exchange(&counter->ring, 0);
    if (!ring)
        return;
    /* A forked child may keep the descriptor, and with it the event. */
    if (counter_has_descriptor(counter)) {
        ioctl(counter->descriptor, PERF_EVENT_IOC_DISABLE, 0);
        close(counter->descriptor);
    }
    if (!(ring & RING_IS_BUSY))
        munmap((void *)ring, ring_size());
    counters->open_count[kind]--;
}
