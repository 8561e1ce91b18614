#include "agent/session/drain.h"

#include "agent/base/doorbell.h"
#include "agent/base/fault_guard.h"
#include "agent/base/own_thread.h"
#include "agent/capture/capture.h"
#include "agent/profile/lane_reader.h"
#include "agent/sources/cpu/timers.h"
#include "agent/sources/events.h"
#include "agent/threads/threads.h"

#include <stdio.h>

/* Each wake starts with cold caches, and costs as much as dozens of samples. */
#define LONG_NAP CHECKPOINT_PERIOD
#define SHORT_NAP (250 * MILLISECOND)
#define START_UP (5 * SECOND)
/* Reading CPU clocks invites a task switch, so checkpoints repeat a figure for this long. */
#define COST_PERIOD (5 * SECOND)
/* With no samples coming, all that is left to notice is a handler that has replaced ours. */
#define IDLE_WAIT SECOND
#define PATIENCE (10 * SECOND)

struct call {
    drain_task *task;
    void *argument;
    struct error *error;
    struct call *next;
    bool has_begun;
    bool is_done;
    bool succeeded;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t call_done;
    struct call *_Atomic calls;
    atomic_bool is_running;
} mailbox = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct {
    struct recording *recordings[SESSION_LIMIT];
    bool (*on_timeout)(uint32_t number);
    char jvm[sizeof((struct metadata *)0)->jvm];
    uint64_t unweighted_walks;
    int64_t start_time;
    int64_t last_sample_time;
    struct {
        int64_t cpu_time;
        size_t memory;
        int64_t measured_at;
    } cost;
} drain;

struct recording **drain_recordings(void) {
    return drain.recordings;
}

static void measure_cost(void) {
    drain.cost.measured_at = clock_now(CLOCK_MONOTONIC);
    drain.cost.cpu_time = own_threads_cpu_time() + collector_capture_time();
    drain.cost.memory = collector_memory() + threads_memory() + events_memory();
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (drain.recordings[i])
            drain.cost.memory += recording_memory(drain.recordings[i]);
    }
}

static struct vitals vitals_at_known_cost(void) {
    const struct backend *backend = collector_backend();
    struct vitals vitals = {
        .jvm = drain.jvm,
        .backend = backend ? backend->name : "",
        .bias = backend ? backend->bias : NULL,
        .unweighted_walks = drain.unweighted_walks,
        .own_cpu_time = drain.cost.cpu_time,
        .own_memory = drain.cost.memory,
    };
    for (enum event event = 0; event < EVENT_COUNT; event++)
        vitals.dropped[event] = capture_state.dropped[event];
    return vitals;
}

struct vitals drain_vitals(void) {
    measure_cost();
    return vitals_at_known_cost();
}

static void record(const struct observation *observation) {
    if (observation->sample->event == EVENT_NONE)
        drain.unweighted_walks++;
    else
        events_record(collector_modules(), observation);
}

bool drain_use_backend(const struct backend *backend, const char *jvm, struct error *error) {
    (void)snprintf(drain.jvm, sizeof drain.jvm, "%s", jvm);
    return collector_use_backend(backend, record, error);
}

static int64_t sooner(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* Returns how long it can be left alone. */
static int64_t tend(struct recording *recording, struct instant now, bool had_samples) {
    const struct options *options = &recording->options;
    /* These events count without new samples. */
    bool always_changes = options->wall || options->live || options->lock;
    recording->has_news |= had_samples || always_changes;
    recording_note_missing_timers(recording, timers_missing());
    enum window_due due = window_clock_poll(&recording->clock, now);
    if (due == WINDOW_DUE_ROTATION || (due == WINDOW_DUE_CHECKPOINT && recording->has_news)) {
        if (due == WINDOW_DUE_ROTATION || now.steady - drain.cost.measured_at >= COST_PERIOD)
            measure_cost();
        struct vitals vitals = vitals_at_known_cost();
        if (due == WINDOW_DUE_ROTATION)
            recording_rotate(recording, &vitals, recording->clock.previous_end);
        else
            recording_checkpoint(recording, &vitals);
        recording->has_news = always_changes || due == WINDOW_DUE_ROTATION;
    }
    struct window_clock clock = recording->clock;
    if (!recording->has_news)
        clock.next_checkpoint = INT64_MAX;
    int64_t wait = window_clock_wait(&clock, now);
    if (!recording->deadline)
        return wait;
    if (now.steady < recording->deadline)
        return sooner(wait, recording->deadline - now.steady);
    if (drain.on_timeout(recording->number))
        recording->deadline = 0;
    return wait;
}

static void answer_call(void) {
    pthread_mutex_lock(&mailbox.lock);
    struct call *call = mailbox.calls;
    if (call) {
        mailbox.calls = call->next;
        call->has_begun = true;
        pthread_mutex_unlock(&mailbox.lock);
        bool succeeded = call->task(call->argument, call->error);
        pthread_mutex_lock(&mailbox.lock);
        call->succeeded = succeeded;
        call->is_done = true;
        pthread_cond_broadcast(&mailbox.call_done);
    }
    pthread_mutex_unlock(&mailbox.lock);
}

static bool has_sessions(void) {
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (drain.recordings[i])
            return true;
    }
    return false;
}

static bool samples_wall_time(void) {
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (drain.recordings[i] && drain.recordings[i]->options.wall)
            return true;
    }
    return false;
}

/* Live objects and lock waits are judged as time passes, and names that the handler did not copy
 * must be read before their classes are unloaded. A JVM that is starting loads libraries, and the
 * first walk through one that is not known yet can lose frames. */
static int64_t nap_length(struct instant now) {
    const struct backend *backend = collector_backend();
    bool may_wait_long =
        backend && backend->copies_names && now.steady - drain.start_time >= START_UP;
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        const struct recording *recording = drain.recordings[i];
        may_wait_long &= !recording || !(recording->options.live || recording->options.lock);
    }
    return may_wait_long ? LONG_NAP : SHORT_NAP;
}

static void run_round(void) {
    bool is_called = mailbox.calls != NULL;
    fault_guard_check();
    size_t samples = collector_collect(record);
    if (is_called)
        answer_call();

    struct instant now = instant_now();
    int64_t nap = nap_length(now);
    bool is_busy = samples > 1 || (samples == 1 && now.steady - drain.last_sample_time < 2 * nap);
    if (samples)
        drain.last_sample_time = now.steady;
    int64_t wait = !has_sessions() ? INT64_MAX : is_busy ? nap : IDLE_WAIT;
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (drain.recordings[i])
            wait = sooner(wait, tend(drain.recordings[i], now, samples > 0));
    }
    if (has_sessions())
        timers_maintain(now.steady, samples_wall_time());
    wait = sooner(wait, events_tick());
    if (!mailbox.calls)
        doorbell_wait(wait, wait > nap);
}

static void *run(void *unused) {
    for (;;)
        run_round();
    return unused;
}

static int start_thread(void) {
    pthread_condattr_t steady;
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&mailbox.call_done, &steady);
    pthread_condattr_destroy(&steady);
    pthread_t thread;
    int problem = own_thread_start(&thread, "sampler drain", run, NULL);
    return problem ? problem : pthread_detach(thread);
}

bool drain_start(bool (*on_timeout)(uint32_t number), struct error *error) {
    pthread_mutex_lock(&mailbox.lock);
    int problem = 0;
    if (!mailbox.is_running) {
        drain.on_timeout = on_timeout;
        drain.start_time = clock_now(CLOCK_MONOTONIC);
        problem = start_thread();
        mailbox.is_running = problem == 0;
    }
    pthread_mutex_unlock(&mailbox.lock);
    return problem == 0 || fail(error, "cannot start a thread: %s", strerror(problem));
}

bool drain_is_running(void) {
    return mailbox.is_running;
}

static void post(struct call *call) {
    struct call *last = mailbox.calls;
    while (last && last->next)
        last = last->next;
    if (last)
        last->next = call;
    else
        mailbox.calls = call;
}

static void withdraw(struct call *call) {
    struct call *before = mailbox.calls;
    if (before == call) {
        mailbox.calls = call->next;
        return;
    }
    while (before->next != call)
        before = before->next;
    before->next = call->next;
}

/* Tasks wait for nothing, so one that has begun will end. */
static bool await(struct call *call) {
    struct timespec deadline = to_timespec(clock_now(CLOCK_MONOTONIC) + PATIENCE);
    while (!call->is_done) {
        if (call->has_begun) {
            pthread_cond_wait(&mailbox.call_done, &mailbox.lock);
        } else if (pthread_cond_timedwait(&mailbox.call_done, &mailbox.lock, &deadline) != 0 &&
                   !call->has_begun) {
            withdraw(call);
            return fail(call->error, "the agent's background thread does not answer");
        }
    }
    return call->succeeded;
}

bool drain_call(drain_task *task, void *argument, struct error *error) {
    struct call call = {.task = task, .argument = argument, .error = error};
    pthread_mutex_lock(&mailbox.lock);
    bool succeeded = mailbox.is_running || fail(error, "no profile is being recorded");
    if (succeeded) {
        post(&call);
        doorbell_ring();
        succeeded = await(&call);
    }
    pthread_mutex_unlock(&mailbox.lock);
    return succeeded;
}
