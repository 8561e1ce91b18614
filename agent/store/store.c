/* A store's beginning, health and end. */
#include "agent/base/log.h"
#include "agent/base/own_thread.h"
#include "agent/store/intake.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LONGEST_CHECK SECOND
#define LONGEST_STALL (2 * SECOND)
#define LONGEST_CLOSE (30 * SECOND)
#define PROGRESS_PERIOD (250 * MILLISECOND)

static void init_condition(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

static struct store *create(const struct store_config *config) {
    struct store *store = malloc(sizeof *store);
    if (!store)
        return NULL;
    *store = (struct store){
        .loop = config->loop,
        .queue_limit = config->queue_limit,
        .event_count = config->event_count,
        .series = calloc(config->event_count, sizeof *store->series),
        .queue.unrecorded = calloc(config->event_count, sizeof *store->queue.unrecorded),
        .retention = {config->max_size, config->max_age, config->loop, 0},
        .takes_journals = config->loop > 0,
        .busy_since = clock_now(CLOCK_MONOTONIC),
    };
    pthread_mutex_init(&store->lock, NULL);
    init_condition(&store->writer_wakes);
    init_condition(&store->caller_wakes);
    if (!store->series || !store->queue.unrecorded) {
        store_free(store);
        return NULL;
    }
    struct utsname system;
    window_id_set_host(&store->naming, uname(&system) == 0 ? system.nodename : "");
    store->naming.pid = getpid();
    intake_renew_instance(store);
    store->first = intake_id(store, config->events[0], clock_now(CLOCK_REALTIME));
    return store;
}

void store_free(struct store *store) {
    while (store->queue.first)
        queue_remove(&store->queue, store->queue.first);
    for (size_t i = 0; store->series && i < store->event_count; i++)
        journal_encoder_reset(&store->series[i].encoder);
    destination_free(&store->destination);
    pthread_cond_destroy(&store->caller_wakes);
    pthread_cond_destroy(&store->writer_wakes);
    pthread_mutex_destroy(&store->lock);
    free(store->queue.unrecorded);
    free(store->series);
    free(store);
}

static enum start_check await_check(struct store *store) {
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + LONGEST_CHECK;
    pthread_mutex_lock(&store->lock);
    while (store->check == CHECK_RUNNING && store_wait(store, &store->caller_wakes, deadline))
        continue;
    if (store->check == CHECK_RUNNING)
        store->check = CHECK_OVERDUE;
    enum start_check check = store->check;
    pthread_mutex_unlock(&store->lock);
    return check;
}

static bool start_writer(struct store *store, struct error *error) {
    int problem = own_thread_start(&store->writer, "sampler-store", store_run_writer, store);
    if (problem)
        return fail(error, "cannot start the thread that writes profiles: %s", strerror(problem));
    enum start_check check = await_check(store);
    if (check == CHECK_OVERDUE)
        log_warn("the disk of %s does not answer; profiles are kept in memory until it does",
                 store_destination(store, 0));
    if (check != CHECK_FAILED)
        return true;
    pthread_join(store->writer, NULL);
    return fail(error, "%s", store->last_error.text);
}

struct store *store_open(const struct store_config *config, struct error *error) {
    struct error problem = {"out of memory"};
    struct store *store = create(config);
    if (store && destination_init(&store->destination, config, &store->first, &problem) &&
        start_writer(store, &problem))
        return store;
    if (store)
        store_free(store);
    fail(error, "%s", problem.text);
    return NULL;
}

const char *store_destination(const struct store *store, size_t event) {
    return store->destination.targets[event].first_path.data;
}

static int64_t writer_cpu_time(const struct store *store) {
    clockid_t clock;
    return pthread_getcpuclockid(store->writer, &clock) == 0 ? clock_now(clock) : 0;
}

static void describe_stall(const struct store *store, struct error *error) {
    fail(error, "writing to %s makes no progress", store_destination(store, 0));
}

void store_health(struct store *store, struct store_health *health) {
    pthread_mutex_lock(&store->lock);
    *health = (struct store_health){
        .written_windows = store->written_windows,
        .recovered_windows = store->recovered_windows,
        .dropped_windows = store->queue.total_loss.windows,
        .dropped_samples = store->queue.total_loss.samples,
        .queued_windows = store->queue.finished_count,
        .memory = store->queue.memory + store->encoder_memory,
        .failing = store->journal_is_failing || store->delivery_is_failing,
        .last_error = store->last_error,
    };
    pthread_mutex_unlock(&store->lock);
    health->cpu_time = writer_cpu_time(store);
    int64_t busy_since = store->busy_since;
    if (busy_since && clock_now(CLOCK_MONOTONIC) - busy_since > 2 * LONGEST_STALL) {
        health->failing = true;
        describe_stall(store, &health->last_error);
    }
}

/* A large profile takes long to compress, so the limit is on the time without any work done. */
static void await_writer(struct store *store) {
    int64_t now = store->closing_since, last_progress = now, cpu_time = writer_cpu_time(store);
    while (!store->writer_is_done && now - last_progress < LONGEST_STALL &&
           now - store->closing_since < LONGEST_CLOSE) {
        store_wait(store, &store->caller_wakes, now + PROGRESS_PERIOD);
        now = clock_now(CLOCK_MONOTONIC);
        int64_t new_cpu_time = writer_cpu_time(store);
        if (new_cpu_time != cpu_time)
            last_progress = now;
        cpu_time = new_cpu_time;
    }
}

static bool has_written_all(const struct store *store, struct error *error) {
    size_t unwritten = store->queue.finished_count;
    for (size_t i = 0; i < store->event_count; i++)
        unwritten += store->queue.unrecorded[i].windows;
    if (unwritten == 0)
        return true;
    struct error cause = store->last_error;
    if (!store->writer_is_done)
        describe_stall(store, &cause);
    if (store->loop == 0 && unwritten == 1)
        return fail(error, "the profile is lost: %s", cause.text);
    return fail(error, "%zu %s%s not written: %s", unwritten, store->loop ? "window" : "profile",
                unwritten == 1 ? " was" : "s were", cause.text);
}

bool store_close(struct store *store, struct error *error) {
    if ((uint32_t)getpid() != store->first.pid)
        return fail(error, "a forked child leaves the profile to its parent");
    pthread_t writer = store->writer;
    struct error problem;

    pthread_mutex_lock(&store->lock);
    store->closing_since = clock_now(CLOCK_MONOTONIC);
    store->has_work = true;
    pthread_cond_signal(&store->writer_wakes);
    await_writer(store);
    bool is_complete = has_written_all(store, &problem);
    bool is_done = store->writer_is_done;
    store->is_abandoned = !is_done;
    pthread_mutex_unlock(&store->lock);

    if (is_done) {
        pthread_join(writer, NULL);
        store_free(store);
    } else {
        pthread_detach(writer);
    }
    if (!is_complete)
        log_error("%s", problem.text);
    return is_complete || fail(error, "%s", problem.text);
}
