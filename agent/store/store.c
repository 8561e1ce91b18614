/* The callers' half of the store: it names windows, and queues checkpoints and finished logs for
 * the writer thread. */
#include "agent/base/log.h"
#include "agent/base/own_thread.h"
#include "agent/store/writer.h"
#include "support/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#define LONGEST_CHECK SECOND
#define LONGEST_STALL (2 * SECOND)
#define LONGEST_SYNC (10 * SECOND)
#define LONGEST_CLOSE (30 * SECOND)
#define PROGRESS_PERIOD (250 * MILLISECOND)

enum {
    /* With this much waiting for the disk, growth stays in the log for a later checkpoint. */
    MOST_PENDING_BYTES = 64 << 10,
    /* An idle window's journal only needs its end and its health brought up to date now and then.
     */
    MOST_IDLE_CHECKPOINTS = 20,
    /* A long window's journal is begun afresh when it is mostly rows that have changed since. */
    LEAST_COMPACTED_SIZE = 4 << 20,
    MOST_JOURNAL_GROWTH = 4,
};

static void renew_instance(struct store *store) {
    uint64_t random;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random) {
        /* The kernel gives each process 16 random bytes. They seed its stack guard, so only a
         * digest may be shown. */
        const void *seed = (const void *)getauxval(AT_RANDOM);
        random = hash_word((seed ? hash_bytes(seed, 16) : 0) ^ clock_now(CLOCK_MONOTONIC));
    }
    snprintf(store->naming.instance, WINDOW_INSTANCE_SIZE, "%016" PRIx64, random);
    store->last_start = store->last_named_start = -1;
}

static struct window_id id_at(const struct store *store, int64_t start) {
    struct window_id id = store->naming;
    id.start = window_start_in_name(start, store->loop);
    return id;
}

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
        .queue.event_count = smaller(config->event_count, LOG_MOST_EVENTS),
        .retention = {config->max_size, config->max_age, config->loop, 0},
        .takes_journals = config->loop > 0,
        .busy_since = clock_now(CLOCK_MONOTONIC),
    };
    pthread_mutex_init(&store->lock, NULL);
    init_condition(&store->writer_wakes);
    init_condition(&store->caller_wakes);
    for (size_t event = 0; event < store->queue.event_count; event++)
        snprintf(store->events[event], WINDOW_EVENT_SIZE, "%s", config->events[event]);
    struct utsname system;
    window_id_set_host(&store->naming, uname(&system) == 0 ? system.nodename : "");
    store->naming.pid = getpid();
    renew_instance(store);
    store->first = id_at(store, clock_now(CLOCK_REALTIME));
    return store;
}

void store_free(struct store *store) {
    while (store->queue.first)
        queue_remove(&store->queue, store->queue.first);
    encoder_reset(&store->encoder);
    destination_free(&store->destination);
    pthread_cond_destroy(&store->caller_wakes);
    pthread_cond_destroy(&store->writer_wakes);
    pthread_mutex_destroy(&store->lock);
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
                 store_destination(store));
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

const char *store_destination(const struct store *store) {
    return store->destination.targets[0].first_path.data;
}

/* When the clock has gone back, a new instance keeps every window's name and identity its own.
 * Otherwise it must stay, as readers follow a JVM's requests, waits and live objects by it. So a
 * window that a dump begins in the same second as the last is told apart by its milliseconds. */
static struct window_id next_id(struct store *store, int64_t start) {
    if (store->loop == 0)
        start = store->first.start;
    if (start <= store->last_start)
        renew_instance(store);
    struct window_id id = id_at(store, start);
    if (id.start <= store->last_named_start)
        id.start = later(start - start % MILLISECOND, store->last_named_start + MILLISECOND);
    store->last_start = start;
    store->last_named_start = id.start;
    return id;
}

/* Returns the open window, and writes its identity into the log. */
static struct window *window_for(struct store *store, struct sample_log *log) {
    struct metadata *metadata = profile_metadata(sample_log_stacks(log));
    if (!store->open) {
        struct window *window = malloc(sizeof *window);
        if (!window)
            return NULL;
        int64_t start = metadata->start > 0 ? metadata->start : clock_now(CLOCK_REALTIME);
        *window = (struct window){.number = store->window_count++, .id = next_id(store, start)};
        pthread_mutex_lock(&store->lock);
        queue_append(&store->queue, window);
        pthread_mutex_unlock(&store->lock);
        store->open = window;
    }
    const struct window_id *id = &store->open->id;
    metadata->pid = id->pid;
    snprintf(metadata->host, sizeof metadata->host, "%s", id->host);
    snprintf(metadata->instance, sizeof metadata->instance, "%s", id->instance);
    return store->open;
}

static struct sample_counts samples_of(const struct store *store, struct sample_log *log) {
    struct sample_counts counts = {0};
    for (size_t event = 0; event < store->queue.event_count; event++) {
        const struct metadata *metadata = store_event_metadata(store, log, event);
        counts.of[event] = metadata ? metadata->samples + metadata->dropped : 0;
    }
    return counts;
}

static void restart_journal(struct store *store) {
    encoder_reset(&store->encoder);
    store->encoder_memory = 0;
}

static void wake_writer_and_unlock(struct store *store) {
    store->has_work = true;
    pthread_mutex_unlock(&store->lock);
    pthread_cond_signal(&store->writer_wakes);
}

static bool has_room_for_checkpoint(struct store *store, struct window *window) {
    pthread_mutex_lock(&store->lock);
    bool has_room = store->takes_journals && window->pending.bytes.size < MOST_PENDING_BYTES;
    bool lost_journal = window->lost_journal;
    window->lost_journal = false;
    pthread_mutex_unlock(&store->lock);

    size_t largest = LEAST_COMPACTED_SIZE + MOST_JOURNAL_GROWTH * store->first_checkpoint_size;
    if (lost_journal || store->journal_size > largest)
        restart_journal(store);
    return has_room;
}

/* Takes the chunk. */
static bool hand_over(struct store *store, struct window *window, struct chunk *chunk) {
    pthread_mutex_lock(&store->lock);
    struct chunk *pending = &window->pending;
    if (chunk->begins_journal || pending->bytes.size == 0) {
        struct chunk superseded = *pending;
        *pending = *chunk;
        *chunk = superseded;
    } else {
        buffer_append(&pending->bytes, chunk->bytes.data, chunk->bytes.size);
        pending->samples = chunk->samples;
    }
    bool is_queued = !pending->bytes.failed;
    if (!is_queued)
        chunk_free(pending);
    wake_writer_and_unlock(store);
    return is_queued;
}

static void checkpoint(struct store *store, struct sample_log *log, bool is_last) {
    struct window *window = window_for(store, log);
    if (!window)
        return;
    if (!has_room_for_checkpoint(store, window)) {
        if (store->journal_is_failing) {
            pthread_mutex_lock(&store->lock);
            wake_writer_and_unlock(store);
        }
        return;
    }
    /* While the journal fails, a checkpoint is also the writer's reason to try again. */
    bool is_due =
        is_last || store->journal_is_failing || ++store->idle_checkpoints >= MOST_IDLE_CHECKPOINTS;
    struct chunk chunk = {.samples = samples_of(store, log)};
    chunk.begins_journal = journal_append_checkpoint(&store->encoder, log, is_due, &chunk.bytes);
    if (!chunk.bytes.failed && chunk.bytes.size > 0) {
        if (chunk.begins_journal)
            store->first_checkpoint_size = chunk.bytes.size;
        store->journal_size = (chunk.begins_journal ? 0 : store->journal_size) + chunk.bytes.size;
        store->idle_checkpoints = 0;
        if (!hand_over(store, window, &chunk))
            encoder_reset(&store->encoder);
    }
    chunk_free(&chunk);
    store->encoder_memory = encoder_memory(&store->encoder);
}

void store_checkpoint(struct store *store, struct sample_log *log) {
    checkpoint(store, log, false);
}

static bool has_backlog(struct store *store) {
    pthread_mutex_lock(&store->lock);
    bool backlog = store->queue.finished_count > 0;
    pthread_mutex_unlock(&store->lock);
    return backlog;
}

void store_finish(struct store *store, struct sample_log *log) {
    /* The journal has to stand in for the window while that is being compressed. */
    if (encoder_has_begun(&store->encoder))
        checkpoint(store, log, true);
    struct window *window = window_for(store, log);
    store->open = NULL;
    restart_journal(store);
    sample_log_close_rows(log);

    struct content content = {.log = log, .samples = samples_of(store, log)};
    bool must_wait = has_backlog(store);
    if (!window)
        content_free(&content);
    else if (must_wait)
        content_pack(&content);

    pthread_mutex_lock(&store->lock);
    if (window) {
        window->content = content;
        if (must_wait && !window->known_to_writer)
            chunk_free(&window->pending);
        queue_set_finished(&store->queue, window);
    } else {
        queue_count_loss(&store->queue, &(struct window){.content = content}, false);
        fail(&store->last_error, "out of memory");
    }
    size_t dropped = queue_trim(&store->queue, store->queue_limit);
    wake_writer_and_unlock(store);

    if (dropped > 0 && fault_is_new(&store->last_drop))
        log_warn("windows for %s no longer fit in memory, so the oldest are being dropped",
                 store_destination(store));
}

static int64_t writer_cpu_time(const struct store *store) {
    clockid_t clock;
    return pthread_getcpuclockid(store->writer, &clock) == 0 ? clock_now(clock) : 0;
}

static void describe_stall(const struct store *store, struct error *error) {
    fail(error, "writing to %s makes no progress", store_destination(store));
}

void store_health(struct store *store, struct store_health *health) {
    pthread_mutex_lock(&store->lock);
    *health = (struct store_health){
        .written_windows = store->written_windows,
        .recovered_windows = store->recovered_windows,
        .dropped_windows = store->queue.lost_windows,
        .dropped_samples = store->queue.lost_samples,
        .queued_windows = store->queue.finished_count,
        .memory = store->queue.memory + store->encoder_memory,
        .writing_memory = store->queue.writing_memory,
        .failing = store->journal_is_failing || store->window_is_failing,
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

/* A large profile takes long to compress, so the limit is on the time without any work done.
 * A healthy disk that is busy with other files can take seconds to sync. */
static void await_writer(struct store *store) {
    int64_t now = store->closing_since, last_progress = now, cpu_time = writer_cpu_time(store);
    while (!store->writer_is_done &&
           now - last_progress < (store->destination.is_syncing ? LONGEST_SYNC : LONGEST_STALL) &&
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
    size_t unwritten = 0;
    for (size_t event = 0; event < store->queue.event_count; event++)
        unwritten = larger(unwritten, store->queue.unrecorded.windows.of[event]);
    unwritten += store->queue.finished_count;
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
