/* A thread's side of its perf events. Signal-safe. */
#include "agent/capture/capture.h"
#include "agent/sources/cpu/cpu_weight.h"
#include "agent/sources/perf/counters.h"
#include "arch/host_syscall.h"
#include "support/clock.h"
#include "support/thread_id.h"

#include <linux/perf_event.h>

enum {
    /* Each is a walk of the same stack. One long system call can bring more. */
    MOST_WALKS = 8
};

struct counters *_Atomic counters;

/* Records are whole words, and wrap round. */
struct records {
    const uint64_t *words;
    size_t mask;
    uint64_t at, end; /* in words */
};

struct overflow {
    uint64_t count;
    bool follows_loss;
    size_t depth;
    uint64_t frames[MOST_KERNEL_FRAMES]; /* leaf first */
};

static uint64_t word_at(const struct records *records, uint64_t position) {
    return records->words[position & records->mask];
}

static void read_sample(const struct records *records, uint64_t at, uint64_t end,
                        struct overflow *overflow) {
    overflow->count = word_at(records, at + 1);
    overflow->depth = 0;
    for (at += 3; at < end && overflow->depth < MOST_KERNEL_FRAMES; at++) {
        if (word_at(records, at) < PERF_CONTEXT_MAX)
            overflow->frames[overflow->depth++] = word_at(records, at);
    }
}

static bool next_overflow(struct records *records, struct overflow *overflow) {
    overflow->follows_loss = false;
    while (records->at < records->end) {
        struct perf_event_header header;
        uint64_t start = records->at, word = word_at(records, start);
        memcpy(&header, &word, sizeof header);
        records->at += larger(header.size / sizeof word, 1);
        overflow->follows_loss |= header.type == PERF_RECORD_LOST;
        if (header.type == PERF_RECORD_SAMPLE) {
            read_sample(records, start, records->at, overflow);
            return true;
        }
    }
    return false;
}

static size_t count_overflows(struct records records, struct overflow *scratch) {
    size_t count = 0;
    while (next_overflow(&records, scratch))
        count++;
    return count;
}

bool counter_has_descriptor(const struct counter *counter) {
    uint64_t id = 0;
    return syscall(SYS_ioctl, counter->descriptor, PERF_EVENT_IOC_ID, &id) == 0 &&
           id == counter->id;
}

/* The kernel then lets a count overflow at its very next event, and a clock a period later. */
static void set_period(struct counter *counter, uint64_t period) {
    if (period != counter->present_period && counter_has_descriptor(counter) &&
        syscall(SYS_ioctl, counter->descriptor, PERF_EVENT_IOC_PERIOD, &period) == 0)
        counter->present_period = period;
    counter->is_stuck = period != counter->present_period;
}

static void take_sample(struct thread *thread, const struct counter *counter, uint64_t weight,
                        const struct overflow *overflow, void *ucontext) {
    struct capture capture = {.thread = thread,
                              .sample = {.event = counter->event, .weight = weight},
                              .kernel_frames = overflow->frames,
                              .kernel_depth = counters->keeps_kernel_frames ? overflow->depth : 0,
                              .ucontext = ucontext,
                              .is_cpu_sample = true};
    capture_sample(&capture);
}

/* The thread's own clock gives the weight, as for a timer, so totals are the same. */
static int64_t weigh_cpu_time(struct thread *thread, struct counter *counter, void *ucontext) {
    struct cpu_timer *timer = &thread->timer;
    int64_t cpu_time = clock_now(CLOCK_THREAD_CPUTIME_ID), next_expiry = 0, weight = 0;
    int overrun = timer->id == COUNTED_TIMER ? cpu_timer_expire(timer, cpu_time) : -1;
    if (overrun >= 0)
        weight = cpu_timer_weigh(timer, overrun, host_is_about_to_fork(ucontext), &next_expiry);
    bool makes_way = next_expiry > timer->interval;
    if (makes_way)
        timer->expiry = cpu_time + next_expiry;
    set_period(counter, makes_way ? (uint64_t)next_expiry : counter->period);
    weight += thread->pacing.unsampled;
    thread->pacing.unsampled = pacing_is_resting(&thread->pacing) ? weight : 0;
    return weight - thread->pacing.unsampled;
}

static void sample_cpu_time(struct thread *thread, struct counter *counter, struct records records,
                            void *ucontext) {
    struct overflow overflow;
    size_t count = smaller(count_overflows(records, &overflow), MOST_WALKS);
    uint64_t weight = count ? (uint64_t)weigh_cpu_time(thread, counter, ucontext) : 0;
    for (; weight && count && next_overflow(&records, &overflow); count--) {
        take_sample(thread, counter, weight / count, &overflow, ucontext);
        weight -= weight / count;
    }
}

static void sample_count(struct thread *thread, struct counter *counter, struct records records,
                         void *ucontext) {
    struct overflow overflow;
    uint64_t weight = 0;
    for (size_t walks = 1; next_overflow(&records, &overflow); walks++) {
        /* The one that a new period brings about says nothing. */
        if (overflow.count - counter->last_count < (counter->period + 1) / 2)
            continue;
        uint64_t counted = overflow.count - counter->last_count;
        counter->last_count = overflow.count;
        if (overflow.follows_loss && counted > counter->period) {
            capture_drop(counter->event, counted - counter->period);
            counted = counter->period;
        }
        weight += counted;
        if (walks < MOST_WALKS || records.at >= records.end) {
            take_sample(thread, counter, weight, &overflow, ucontext);
            weight = 0;
        }
    }
    if (weight)
        capture_drop(counter->event, weight);
    set_period(counter, counter->period);
}

static void read_ring(struct thread *thread, enum counter_kind kind, void *ucontext) {
    struct counter *counter = &counters->of_slot[thread->number][kind];
    uintptr_t ring = counter->ring;
    if (!ring || ring & RING_IS_BUSY ||
        !atomic_compare_exchange_strong(&counter->ring, &ring, ring | RING_IS_BUSY))
        return;
    struct perf_event_mmap_page *header = (void *)ring;
    uint64_t head = __atomic_load_n(&header->data_head, __ATOMIC_ACQUIRE);
    const struct records records = {(const uint64_t *)(ring + counters->page_size),
                                    counters->page_size / sizeof(uint64_t) - 1,
                                    header->data_tail / sizeof(uint64_t), head / sizeof(uint64_t)};
    if (records.at < records.end) {
        (kind == COUNTER_CPU ? sample_cpu_time : sample_count)(thread, counter, records, ucontext);
        /* The signal itself makes a waiting thread wait once more. */
        counter->last_count += kind == COUNTER_CONTEXT_SWITCHES && host_was_waiting(ucontext);
        /* What has come meanwhile is the walk's doing, and must not bring about another. */
        head = __atomic_load_n(&header->data_head, __ATOMIC_ACQUIRE);
        __atomic_store_n(&header->data_tail, head, __ATOMIC_RELEASE);
    }
    uintptr_t busy = ring | RING_IS_BUSY;
    bool was_open =
        atomic_compare_exchange_strong(&counter->ring, &busy, counter->is_stuck ? 0 : ring);
    if (!was_open || counter->is_stuck)
        syscall(SYS_munmap, ring, RING_PAGES * counters->page_size);
    if (was_open && counter->is_stuck) {
        counters->open_count[kind]--;
        counters->has_lost_descriptor = true;
        /* The process's timer stands in for threads that have none. */
        if (kind == COUNTER_CPU)
            thread->timer.id = NO_TIMER;
    }
}

bool counters_overflow(const siginfo_t *info, void *ucontext) {
    if (!counters || info->si_code != POLL_IN)
        return false;
    struct thread *thread = thread_find(current_thread_id());
    for (enum counter_kind kind = 0;
         thread && thread->number < COUNTED_SLOTS && kind < COUNTER_KINDS; kind++)
        read_ring(thread, kind, ucontext);
    return true;
}
