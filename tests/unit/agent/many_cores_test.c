/* The real lanes, walkers and readers on a machine that is said to have 256 cores. Each thread
 * walks its own native stack, and keeps its lane until all the others have one too. */
#include "agent/base/budget.h"
#include "agent/capture/capture.h"
#include "agent/jvm/backend.h"
#include "agent/jvm/hotspot/backend.h"
#include "agent/profile/lane_reader.h"
#include "agent/session/memory.h"
#include "agent/sources/source.h"
#include "support/thread_id.h"

#include <pthread.h>
#include <ucontext.h>

#include "tests/unit/unit.h"

enum {
    CORES = 256,
    TICKS = 4,
    DEPTH = 100,
    STACK_SIZE = 256 << 10,
};

static struct backend backend;
static pthread_barrier_t in_handler, between_ticks;
static struct thread threads[CORES];
static size_t named, deep;

static void trace_and_stay(void *walker, const struct trace_request *request, struct trace *trace) {
    walker_walk(walker, &request->walk, trace);
    pthread_barrier_wait(&in_handler);
}

static void take_sample(struct thread *thread) {
    ucontext_t context;
    getcontext(&context);
#ifdef __s390x__
    context.uc_mcontext.psw.addr = context.uc_mcontext.gregs[14]; /* where a signal puts the pc */
#endif
    struct capture capture = {
        .thread = thread, .sample = {.event = EVENT_CPU, .weight = 1}, .ucontext = &context};
    if (!capture_sample(&capture))
        pthread_barrier_wait(&in_handler);
}

__attribute__((noinline)) static void descend(struct thread *thread, unsigned depth) {
    if (depth)
        descend(thread, depth - 1);
    else
        take_sample(thread);
    __asm__ volatile("" ::: "memory");
}

static void *run(void *argument) {
    struct thread *thread = argument;
    thread->tid = current_thread_id();
    thread->stack_high = (uintptr_t)__builtin_frame_address(0);
    thread->stack_low = thread->stack_high - STACK_SIZE / 4 * 3;
    for (unsigned tick = 0; tick < TICKS; tick++) {
        thread->pacing = (struct pacing){0};
        descend(thread, DEPTH);
        pthread_barrier_wait(&between_ticks);
        pthread_barrier_wait(&between_ticks);
    }
    return NULL;
}

static void observe(const struct observation *observation) {
    named += observation->texts[TEXT_THREAD_NAME] != NULL;
    deep += observation->stack.depth >= DEPTH;
}

static void start_threads(pthread_t handles[CORES]) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_barrier_init(&in_handler, NULL, CORES);
    pthread_barrier_init(&between_ticks, NULL, CORES + 1);
    for (uint32_t i = 0; i < CORES; i++) {
        threads[i].number = i + 1;
        assert_int_equal(pthread_create(&handles[i], &attributes, run, &threads[i]), 0);
    }
    pthread_attr_destroy(&attributes);
}

static void handlers_on_every_core_lose_nothing_from_the_first_tick(void **state) {
    (void)state;
    backend = *backend_hotspot(NULL);
    backend.trace = trace_and_stay;
    backend.update = NULL;
    backend.thread_name = NULL;
    backend_in_use = &backend;
    assert_true(lane_reader_open(CORES, NULL));
    capture_state.thread_naming = NAMING_RECENT;
    capture_state.depth = 2 * DEPTH;

    pthread_t handles[CORES];
    start_threads(handles);
    size_t memory = 0;
    for (unsigned tick = 0; tick < TICKS; tick++) {
        pthread_barrier_wait(&between_ticks);
        named = deep = 0;
        assert_int_equal(lane_reader_read_all(observe), CORES);
        assert_int_equal(named, CORES);
#ifndef __arm__ /* its code has no .eh_frame */
        assert_int_equal(deep, CORES);
#endif
        memory = memory_share((struct session *[SESSION_LIMIT]){0});
        pthread_barrier_wait(&between_ticks);
    }
    for (size_t i = 0; i < CORES; i++)
        pthread_join(handles[i], NULL);
    assert_int_equal(capture_state.dropped[EVENT_CPU].samples, 0);
    print_message("%zu KiB in use, and %zu KiB spare\n", memory >> 10, budget_spare() >> 10);
    assert_in_range(memory, budget_limit() / 8, budget_limit() / 8 * 5);
    assert_true(budget_spare() >= budget_limit() / 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(handlers_on_every_core_lose_nothing_from_the_first_tick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
