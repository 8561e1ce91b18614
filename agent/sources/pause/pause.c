/* The event `pause`: each stop of the world. The thread that stops it leaves a note in a queue,
 * which the drain thread empties when it wakes anyway. Where the JVM's safepoints cannot be
 * watched, JVMTI still tells of the pauses that collect garbage. */
#include "agent/sources/pause/pause.h"

#include "agent/base/doorbell.h"
#include "agent/base/notices.h"
#include "agent/capture/capture.h"
#include "agent/jvm/jvm.h"
#include "agent/jvm/safepoints.h"
#include "agent/profile/lane_reader.h"
#include "agent/profile/window.h"
#include "agent/sources/source.h"

#include <stdio.h>

enum {
    QUEUE_SIZE = 1024,
    /* So many are kept after they have been recorded, for samples that are read later. */
    HISTORY_SIZE = 64,
    WAKING_COUNT = QUEUE_SIZE / 4,
    LONGEST_CAUSE = 96,
};

/* A pause that has lasted this long gets its row before it ends, as the process may not live to see
 * that. A younger one may yet turn into a full collection. */
#define LONG_PAUSE (500 * MILLISECOND)
/* In place of the operation, for a pause that JVMTI has told of. */
#define SOME_COLLECTION UINTPTR_MAX

static struct {
    struct safepoint pauses[QUEUE_SIZE];
    _Atomic uint64_t written, read;
} queue;

static _Atomic int64_t wanted_since = INT64_MAX; /* which means that the event is off */
static atomic_bool has_safepoints;

static struct {
    jvmtiEnv *jvmti;
    atomic_bool is_reported;
    _Atomic int64_t start; /* 0 between them */
} collections;

/* The drain thread's. */
static struct {
    bool has_tried_safepoints;
    int64_t until;
    int64_t open_start; /* of the pause whose row is open, or 0 */
    struct subject subject;
    char cause[LONGEST_CAUSE];
} recorded = {.subject.number = 1};

static void enqueue(const struct safepoint *pause) {
    if (pause->start < wanted_since)
        return;
    uint64_t waiting = queue.written - queue.read;
    if (waiting < QUEUE_SIZE - HISTORY_SIZE) {
        queue.pauses[queue.written % QUEUE_SIZE] = *pause;
        queue.written++;
    } else {
        capture_state.dropped[EVENT_PAUSE].weight += pause->end - pause->start;
        capture_state.dropped[EVENT_PAUSE].samples++;
    }
    if (waiting == WAKING_COUNT)
        doorbell_ring();
}

static struct safepoint collection(int64_t start, int64_t end) {
    return (struct safepoint){.start = start, .end = end, .operation = SOME_COLLECTION};
}

static void JNICALL on_collection_start(jvmtiEnv *jvmti) {
    (void)jvmti;
    collections.start = has_safepoints ? 0 : clock_now(CLOCK_MONOTONIC);
}

static void JNICALL on_collection_finish(jvmtiEnv *jvmti) {
    (void)jvmti;
    struct safepoint pause =
        collection(atomic_exchange(&collections.start, 0), clock_now(CLOCK_MONOTONIC));
    if (pause.start && !has_safepoints)
        enqueue(&pause);
}

static bool report_collections(bool is_on) {
    return collections.jvmti &&
           jvm_set_event(collections.jvmti, JVMTI_EVENT_GARBAGE_COLLECTION_START, is_on) &&
           jvm_set_event(collections.jvmti, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, is_on);
}

/* Only the drain thread can tell whether JVMTI is needed, and only this one may call it. Searching
 * the JVM's symbols here would also delay its start. */
static bool start(const struct source_setup *setup, struct error *error) {
    (void)setup, (void)error;
    if (wanted_since != INT64_MAX)
        return true;
    const jvmtiCapabilities capabilities = {.can_generate_garbage_collection_events = 1};
    const jvmtiEventCallbacks callbacks = {.GarbageCollectionStart = on_collection_start,
                                           .GarbageCollectionFinish = on_collection_finish};
    if (!collections.jvmti)
        collections.jvmti = jvm_new_jvmti();
    collections.is_reported = collections.jvmti &&
                              jvm_subscribe(collections.jvmti, &capabilities, &callbacks) &&
                              report_collections(true);
    wanted_since = clock_now(CLOCK_MONOTONIC);
    doorbell_ring();
    return true;
}

static void stop(JNIEnv *jni) {
    wanted_since = INT64_MAX;
    if (jni)
        report_collections(false); /* if they go on, they are ignored */
    collections.start = 0;
}

static void try_safepoints(void) {
    struct error error;
    recorded.has_tried_safepoints = true;
    has_safepoints = safepoints_watch(lane_reader_modules(), enqueue, &error);
    if (!has_safepoints)
        notice_raise("pause", LOG_LEVEL_INFO, "%s: %s",
                     collections.is_reported
                         ? "only garbage collections are recorded as pauses, without their causes"
                         : "no pauses are recorded",
                     error.text);
}

static size_t find_latest(struct safepoint latest[SAFEPOINTS_LATEST]) {
    if (has_safepoints)
        return safepoints_latest(latest);
    latest[0] = collection(collections.start, INT64_MAX);
    return latest[0].start != 0;
}

static void name_cause(const struct safepoint *pause, char cause[LONGEST_CAUSE]) {
    struct buffer text = {0};
    if (pause->operation != SOME_COLLECTION)
        safepoint_append_cause(pause, lane_reader_modules(), &text);
    (void)snprintf(cause, LONGEST_CAUSE, "%s", text.size ? text.data : "GC");
    buffer_free(&text);
}

static void close_row(void) {
    if (recorded.open_start)
        windows_end(EVENT_PAUSE, recorded.subject);
    recorded.open_start = 0;
}

static void add_row(int64_t start, int64_t end, bool is_over, const char *cause) {
    close_row();
    recorded.subject.generation++;
    const struct sample sample = {.time = start,
                                  .duration = end - start,
                                  .weight = end - start,
                                  .subject = is_over ? (struct subject){0} : recorded.subject,
                                  .event = EVENT_PAUSE};
    windows_record(&(struct observation){.sample = &sample, .sole_frame = cause});
}

/* Records what is new of the pause, and says whether anything was. */
static bool record(const struct safepoint *pause, int64_t now) {
    bool is_over = pause->end != INT64_MAX, is_open = pause->start == recorded.open_start;
    if (!is_open && (pause->start < later(wanted_since, recorded.until) ||
                     (!is_over && now - pause->start < LONG_PAUSE)))
        return false;
    int64_t start = later(pause->start, recorded.until);
    int64_t end = later(is_over ? pause->end : now, start);
    char cause[LONGEST_CAUSE];
    name_cause(pause, cause);
    if (is_open && strcmp(cause, recorded.cause) == 0)
        windows_extend(EVENT_PAUSE, recorded.subject, end - start);
    else
        add_row(start, end, is_over, cause);
    memcpy(recorded.cause, cause, sizeof cause);
    recorded.until = end;
    if (is_over)
        close_row();
    else
        recorded.open_start = pause->start;
    return true;
}

static size_t collect(int64_t now) {
    if (!recorded.has_tried_safepoints && wanted_since != INT64_MAX)
        try_safepoints();
    struct safepoint latest[SAFEPOINTS_LATEST];
    size_t latest_count = find_latest(latest), count = 0;
    for (; queue.read < queue.written; queue.read++)
        count += record(&queue.pauses[queue.read % QUEUE_SIZE], now);
    for (size_t i = 0; i < latest_count; i++)
        count += record(&latest[i], now);
    return count;
}

static bool covers(const struct safepoint *pause, int64_t time) {
    return pause->start <= time && time <= pause->end;
}

bool pause_was_under_way(int64_t time) {
    struct safepoint latest[SAFEPOINTS_LATEST];
    for (size_t i = find_latest(latest); i-- > 0;) {
        if (covers(&latest[i], time))
            return true;
    }
    uint64_t oldest = queue.read - smaller(queue.read, HISTORY_SIZE);
    for (uint64_t i = queue.written; i-- > oldest;) {
        if (covers(&queue.pauses[i % QUEUE_SIZE], time))
            return true;
    }
    return false;
}

static size_t memory(void) {
    return smaller(queue.written, QUEUE_SIZE) * sizeof *queue.pauses;
}

const struct source pause_source = {
    .type = {.name = "pause",
             .selection = SELECT_WITH_PARTNER,
             .unit = UNIT_NANOSECONDS,
             .traits = TRAIT_DETAIL_ONLY},
    .start = start,
    .stop = stop,
    .collect = collect,
    .memory = memory,
};
