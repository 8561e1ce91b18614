#include "agent/session/drain.h"

#include "agent/base/doorbell.h"
#include "agent/base/fault_guard.h"
#include "agent/base/own_thread.h"
#include "agent/jvm/backend.h"
#include "agent/profile/lane_reader.h"
#include "agent/session/memory.h"
#include "agent/session/throttle.h"
#include "agent/sources/process/readings.h"
#include "agent/sources/sources.h"

/* Each wake starts with cold caches, and costs as much as dozens of samples. */
#define LONG_NAP CHECKPOINT_PERIOD
#define SHORT_NAP (250 * MILLISECOND)
#define START_UP (5 * SECOND)
/* Reading CPU clocks invites a task switch, so checkpoints repeat a figure for this long. */
#define COST_PERIOD (5 * SECOND)
/* With no samples coming, all that is left to notice is a handler that has replaced ours. */
#define IDLE_WAIT SECOND
#define BUDGET_PERIOD (20 * MILLISECOND)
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
    struct session *sessions[SESSION_LIMIT];
    bool (*on_timeout)(uint32_t number);
    int64_t start_time;
    int64_t last_sample_time;
    struct agent_cost cost;
    int64_t cpu_time_read_at;
    int64_t memory_shared_at;
} drain;

struct session **drain_sessions(void) {
    return drain.sessions;
}

static void share_memory(int64_t now) {
    drain.cost.memory = memory_share(drain.sessions);
    drain.memory_shared_at = now;
}

struct agent_cost drain_cost(void) {
    drain.cpu_time_read_at = clock_now(CLOCK_MONOTONIC);
    drain.cost.cpu_time = own_threads_cpu_time() + lane_reader_capture_time();
    share_memory(drain.cpu_time_read_at);
    throttle_watch(drain.cpu_time_read_at, drain.cost.cpu_time);
    return drain.cost;
}

/* Returns how long it can be left alone. */
static int64_t tend(struct session *session, struct instant now, bool had_samples) {
    bool always_changes = sources_count_without_samples(&session->options);
    session->has_news |= had_samples || always_changes;
    enum window_due due = window_clock_poll(&session->clock, now);
    if (due == WINDOW_DUE_ROTATION) {
        session_rotate(session, drain_cost(), session->clock.previous_end);
        session->has_news = true;
    } else if (due == WINDOW_DUE_CHECKPOINT && session->has_news) {
        bool is_stale = now.steady - drain.cpu_time_read_at >= COST_PERIOD;
        session_checkpoint(session, is_stale ? drain_cost() : drain.cost);
        session->has_news = always_changes;
    }
    window_set_clock(session->window, session->clock.utc_offset);

    struct window_clock clock = session->clock;
    if (!session->has_news)
        clock.next_checkpoint = INT64_MAX;
    int64_t wait = window_clock_wait(&clock, now);
    if (!session->deadline)
        return wait;
    if (now.steady < session->deadline)
        return sooner(wait, session->deadline - now.steady);
    if (drain.on_timeout(session->number))
        session->deadline = 0;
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
        if (drain.sessions[i])
            return true;
    }
    return false;
}

/* Names that the handler did not copy must be read before their classes are unloaded. A JVM that is
 * starting loads libraries, and the first walk through one that is not known yet can lose frames.
 */
static int64_t nap_length(struct instant now) {
    const struct backend *backend = backend_in_use;
    return backend && backend->copies_names && now.steady - drain.start_time >= START_UP
               ? LONG_NAP
               : SHORT_NAP;
}

static void run_round(void) {
    bool is_called = mailbox.calls != NULL;
    /* Before the lanes are read: however long that takes, a window ends with all that it is due. */
    struct instant now = instant_now();
    fault_guard_check();
    request_ends_mark();
    size_t samples = lane_reader_read_all(sources_record);
    samples += sources_collect(clock_now(CLOCK_MONOTONIC));
    samples += request_ends_read(windows_end_request);
    sources_record_dropped();
    if (is_called) {
        answer_call();
        now = instant_now(); /* the call may have started a window */
    }

    readings_tick(clock_now(CLOCK_MONOTONIC));
    int64_t nap = nap_length(now);
    bool is_busy = samples > 1 || (samples == 1 && now.steady - drain.last_sample_time < 2 * nap);
    if (samples)
        drain.last_sample_time = now.steady;
    int64_t wait = !has_sessions() ? INT64_MAX : is_busy ? nap : IDLE_WAIT;
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (drain.sessions[i])
            wait = sooner(wait, tend(drain.sessions[i], now, samples > 0));
    }
    if (samples && now.steady - drain.cpu_time_read_at >= COST_PERIOD)
        drain_cost();
    else if (is_called ||
             now.steady - drain.memory_shared_at >= (samples ? BUDGET_PERIOD : COST_PERIOD))
        share_memory(now.steady);
    int64_t end = clock_now(CLOCK_MONOTONIC);
    if (wait != INT64_MAX)
        wait -= sooner(wait, end - now.steady);
    wait = sooner(wait, sources_tick(end));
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
