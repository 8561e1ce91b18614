#include "agent/store/intake.h"

#include "agent/base/log.h"
#include "support/hash.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/random.h>

enum {
    /* With this much waiting for the disk, growth stays in the profile for a later checkpoint. */
    MOST_PENDING_BYTES = 64 << 10,
    /* An idle window's journal only needs its end and its health brought up to date now and then.
     */
    MOST_IDLE_CHECKPOINTS = 20,
    /* A long window's journal is begun afresh when it is mostly counts that have changed since. */
    LEAST_COMPACTED_SIZE = 4 << 20,
    MOST_JOURNAL_GROWTH = 4,
};

void intake_renew_instance(struct store *store) {
    uint64_t random;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random) {
        /* The kernel gives each process 16 random bytes. They seed its stack guard, so only a
         * digest may be shown. */
        const void *seed = (const void *)getauxval(AT_RANDOM);
        random = hash_word((seed ? hash_bytes(seed, 16) : 0) ^ clock_now(CLOCK_MONOTONIC));
    }
    snprintf(store->naming.instance, WINDOW_INSTANCE_SIZE, "%016" PRIx64, random);
    for (size_t i = 0; i < store->event_count; i++)
        store->series[i].last_start = -1;
}

struct window_id intake_id(const struct store *store, const char *event, int64_t start) {
    struct window_id id = store->naming;
    id.start = start - start % (store->loop % SECOND == 0 ? SECOND : MILLISECOND);
    snprintf(id.event, sizeof id.event, "%s", event);
    return id;
}

/* When the clock has gone back, a new instance keeps every window's name and identity its own. */
static struct window_id next_id(struct store *store, size_t event, int64_t start) {
    const char *name = store->destination.targets[event].event;
    if (store->loop == 0)
        start = store->first.start;
    if (intake_id(store, name, start).start <= store->series[event].last_start)
        intake_renew_instance(store);
    struct window_id id = intake_id(store, name, start);
    store->series[event].last_start = id.start;
    return id;
}

/* Returns the event's open window, and writes its identity into the profile. */
static struct window *window_for(struct store *store, size_t event, const struct profile *profile) {
    struct series *series = &store->series[event];
    struct metadata *metadata = profile_metadata(profile);
    if (!series->open) {
        struct window *window = malloc(sizeof *window);
        if (!window)
            return NULL;
        int64_t start = metadata->start > 0 ? metadata->start : clock_now(CLOCK_REALTIME);
        *window = (struct window){
            .event = event, .number = series->count++, .id = next_id(store, event, start)};
        pthread_mutex_lock(&store->lock);
        queue_append(&store->queue, window);
        pthread_mutex_unlock(&store->lock);
        series->open = window;
    }
    const struct window_id *id = &series->open->id;
    metadata->pid = id->pid;
    snprintf(metadata->host, sizeof metadata->host, "%s", id->host);
    snprintf(metadata->instance, sizeof metadata->instance, "%s", id->instance);
    return series->open;
}

static void measure_encoders(struct store *store) {
    size_t memory = 0;
    for (size_t i = 0; i < store->event_count; i++)
        memory += store->series[i].encoder.capacity * sizeof(uint64_t);
    store->encoder_memory = memory;
}

void store_restart_journal(struct store *store, size_t event) {
    journal_encoder_reset(&store->series[event].encoder);
    measure_encoders(store);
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

    const struct series *series = &store->series[window->event];
    size_t largest = LEAST_COMPACTED_SIZE + MOST_JOURNAL_GROWTH * series->first_checkpoint_size;
    if (lost_journal || series->journal_size > largest)
        store_restart_journal(store, window->event);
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

/* Returns whether there is anything for the writer, even if only a reason to try again. */
static bool is_worth_writing(struct store *store, struct series *series, bool has_changed) {
    if (!has_changed && !store->journal_is_failing &&
        ++series->idle_checkpoints < MOST_IDLE_CHECKPOINTS)
        return false;
    series->idle_checkpoints = 0;
    return true;
}

void store_checkpoint(struct store *store, size_t event, struct profile *profile) {
    struct window *window = window_for(store, event, profile);
    if (!window)
        return;
    if (!has_room_for_checkpoint(store, window)) {
        if (store->journal_is_failing) {
            pthread_mutex_lock(&store->lock);
            wake_writer_and_unlock(store);
        }
        return;
    }
    struct series *series = &store->series[event];
    struct chunk chunk = {.begins_journal = !journal_encoder_has_begun(&series->encoder),
                          .samples = samples_of(profile)};
    bool has_changed = journal_encode(&series->encoder, profile, &chunk.bytes);
    bool is_sound = !chunk.bytes.failed;
    if (is_sound && is_worth_writing(store, series, has_changed)) {
        if (chunk.begins_journal)
            series->first_checkpoint_size = chunk.bytes.size;
        series->journal_size = (chunk.begins_journal ? 0 : series->journal_size) + chunk.bytes.size;
        is_sound = hand_over(store, window, &chunk);
    }
    chunk_free(&chunk);
    if (!is_sound)
        journal_encoder_reset(&series->encoder);
    measure_encoders(store);
}

static bool has_backlog(struct store *store) {
    pthread_mutex_lock(&store->lock);
    bool backlog = store->queue.finished_count >= store->event_count;
    pthread_mutex_unlock(&store->lock);
    return backlog;
}

void store_finish(struct store *store, size_t event, struct profile *profile) {
    struct series *series = &store->series[event];
    /* The journal has to stand in for the window while that is being compressed. */
    if (journal_encoder_has_begun(&series->encoder))
        store_checkpoint(store, event, profile);
    struct window *window = window_for(store, event, profile);
    series->open = NULL;
    store_restart_journal(store, event);

    struct content content = {.profile = profile, .samples = samples_of(profile)};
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
        queue_count_loss(&store->queue, event, content.samples);
        fail(&store->last_error, "out of memory");
    }
    size_t dropped = queue_trim(&store->queue, store->queue_limit);
    wake_writer_and_unlock(store);

    if (dropped > 0 && fault_is_new(&store->last_drop))
        log_warn("windows for %s no longer fit in memory, so the oldest are being dropped",
                 store_destination(store, event));
}
