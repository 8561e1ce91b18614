/* The distance between two sampled bytes is uniform between a half and one and a half intervals.
 * That is uneven enough to follow no pattern of the program's, and a site that allocates much in a
 * row comes out far closer to its true bytes than with exponential distances. */
#include "agent/sources/native_memory/meter.h"

#include "agent/base/own_thread.h"
#include "agent/capture/capture.h"
#include "agent/sources/source.h"
#include "agent/threads/threads.h"
#include "support/hash.h"
#include "support/thread_id.h"

#include <errno.h>

enum {
    METER_COUNT = 1 << METER_BITS,
    NEIGHBOURS = 16,
    /* While nothing is sampled. */
    IDLE_DISTANCE = 1 << 20,
};

struct meter meters[METER_COUNT];
_Alignas(CACHE_LINE) atomic_size_t meter_certain_size = SIZE_MAX;

static _Atomic int64_t wanted_interval;
static _Atomic pid_t own_pid;

struct meter *meter_of_thread(void) {
    void *thread = current_thread_pointer();
    size_t home = address_hash(thread) >> (64 - METER_BITS);
    for (size_t i = 0; i < NEIGHBOURS; i++) {
        struct meter *meter = &meters[(home + i) % METER_COUNT];
        void *owner = atomic_load_explicit(&meter->owner, memory_order_relaxed);
        if (owner == thread ||
            (!owner && atomic_compare_exchange_strong(&meter->owner, &owner, thread)))
            return meter;
    }
    return &meters[home];
}

/* Uniform in [0, 1). */
static double draw(struct meter *meter) {
    uint64_t counter =
        meter->random ? meter->random : hash_word(clock_now(CLOCK_MONOTONIC) ^ (uintptr_t)meter);
    uint64_t bits = hash_draw(&counter);
    atomic_store_explicit(&meter->random, counter, memory_order_relaxed);
    return (double)(bits >> 11) * 0x1p-53;
}

/* In intervals: how far the next sampled byte is from one that is picked at random. */
static double draw_first_distance(struct meter *meter) {
    double side = draw(meter), first = draw(meter), second = draw(meter);
    return side < 0.5 ? side : 0.5 + (first < second ? first : second);
}

/* Counts the bytes, and returns how many the allocation stands for; 0 if it is not sampled. */
static uint64_t weigh(struct meter *meter, size_t size, int64_t interval) {
    int64_t before = meter_left(meter), left = before;
    uint64_t weight = 0;
    if (meter->interval != interval) {
        meter->interval = interval;
        left = 1 + (int64_t)(draw_first_distance(meter) * (double)interval);
    }
    if (size >= (size_t)interval / 2) {
        weight = size;
    } else if ((left -= (int64_t)size) <= 0 && size) {
        weight = (uint64_t)interval;
        left += (int64_t)((0.5 + draw(meter)) * (double)interval);
    }
    meter->left = left != before ? left : left ^ 1;
    return weight;
}

/* A guarded read that faults ends the process if the thread has blocked the signal. */
static bool capture_with_faults_open(struct capture *capture) {
    const uint64_t faults = UINT64_C(1) << (SIGSEGV - 1) | UINT64_C(1) << (SIGBUS - 1);
    uint64_t blocked = 0;
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &faults, &blocked, sizeof faults);
    bool is_taken = capture_sample(capture);
    if (blocked & faults)
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof blocked);
    return is_taken;
}

static uint32_t take_sample(struct meter *meter, struct thread *thread, size_t size,
                            uint64_t weight) {
    struct subject subject = block_begin(size, weight, larger(meter->interval, 1), draw(meter));
    struct capture capture = {
        .thread = thread,
        .sample = {.event = EVENT_NATIVEMEM, .weight = weight, .subject = subject},
        .wants_native_frames = true};
    if (!capture_with_faults_open(&capture))
        block_lose_stack(subject.number);
    return subject.number;
}

__attribute__((noinline)) static uint32_t take_unlisted_sample(struct meter *meter, size_t size,
                                                               uint64_t weight) {
    struct thread unlisted = {.tid = current_thread_id()};
    return own_thread_is(unlisted.tid) ? 0 : take_sample(meter, &unlisted, size, weight);
}

uint32_t meter_sample(struct meter *meter, size_t size) {
    int64_t interval = wanted_interval;
    if (interval == 0) {
        meter->interval = 0;
        meter->left = IDLE_DISTANCE;
        return 0;
    }
    int saved_errno = errno;
    uint64_t weight = weigh(meter, size, interval);
    uint32_t block = 0;
    /* Nobody reads a forked child's samples. */
    if (weight && getpid() == own_pid) {
        struct thread *thread = threads_current();
        block = thread ? take_sample(meter, thread, size, weight)
                       : take_unlisted_sample(meter, size, weight);
    }
    errno = saved_errno;
    return block;
}

void meters_set_interval(int64_t interval) {
    own_pid = getpid();
    if (atomic_exchange(&wanted_interval, interval) == interval)
        return;
    meter_certain_size = interval ? (size_t)interval / 2 : SIZE_MAX;
    for (struct meter *meter = meters; meter < meters + METER_COUNT; meter++) {
        if (meter->left) {
            meter->interval = 0;
            meter->left = 0;
        }
    }
}

void meters_disown(void) {
    for (struct meter *meter = meters; meter < meters + METER_COUNT; meter++) {
        if (meter->owner)
            meter->owner = NULL;
    }
}

size_t meters_memory(void) {
    return sizeof meters;
}
