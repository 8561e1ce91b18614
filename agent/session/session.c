#include "agent/session/session.h"

#include "agent/base/own_thread.h"
#include "agent/session/drain.h"
#include "agent/session/sampling.h"
#include "agent/sources/alloc.h"
#include "agent/sources/events.h"
#include "agent/threads/threads.h"

#include <stdlib.h>
#include <unistd.h>

#define DISK_PATIENCE (5 * SECOND)
#define DISK_POLL (2 * MILLISECOND)

enum {
    EVERY_SESSION = 0
};

/* Sessions that the drain thread has let go of, for the caller to close. */
struct removal {
    uint32_t number;
    bool keeps_profiles;
    struct recording *removed[SESSION_LIMIT];
    size_t count;
};

struct dump {
    uint32_t number;
    struct store_health store;
};

static atomic_uint last_number;
static atomic_uint closing_count;
static atomic_bool is_exiting;
static _Atomic pid_t owner;

static bool add_task(void *argument, struct error *error) {
    struct recording *recording = argument;
    struct recording **recordings = drain_recordings();
    if (is_exiting)
        return fail(error, "the JVM is shutting down");
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (!recordings[i]) {
            struct vitals vitals = drain_vitals();
            recording_begin(recording, &vitals);
            recordings[i] = recording;
            return true;
        }
    }
    return fail(error, "%d profiles are being recorded already; stop one first", SESSION_LIMIT);
}

static bool remove_task(void *argument, struct error *error) {
    (void)error;
    struct removal *removal = argument;
    struct recording **recordings = drain_recordings();
    struct vitals vitals = drain_vitals();
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (!recordings[i] ||
            (removal->number != EVERY_SESSION && removal->number != recordings[i]->number))
            continue;
        if (removal->keeps_profiles)
            recording_finish(recordings[i], &vitals);
        removal->removed[removal->count++] = recordings[i];
        recordings[i] = NULL;
        closing_count++;
    }
    return true;
}

static bool close_removed(struct removal *removal, struct error *error) {
    bool are_written = true;
    for (size_t i = 0; i < removal->count; i++) {
        are_written &= recording_close(removal->removed[i], error);
        closing_count--;
    }
    return are_written;
}

static bool pause_unless_past(int64_t deadline) {
    const struct timespec pause = to_timespec(DISK_POLL);
    return clock_now(CLOCK_MONOTONIC) < deadline && (nanosleep(&pause, NULL), true);
}

static void await_other_closers(void) {
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + DISK_PATIENCE;
    while (closing_count > 0 && pause_unless_past(deadline)) {
    }
}

static bool end_sessions(uint32_t number, bool keeps_profiles, struct error *error) {
    if (owner != getpid())
        return true;
    events_catch_up();
    struct removal removal = {.number = number, .keeps_profiles = keeps_profiles};
    if (!drain_call(remove_task, &removal, error))
        return false;
    /* The files come first, as a JVM that is shutting down may never answer again. */
    bool are_written = close_removed(&removal, error);
    if (removal.count == 0 || number == EVERY_SESSION)
        await_other_closers();
    if (removal.count > 0 && !is_exiting)
        sampling_update(NULL);
    return are_written;
}

bool session_stop(uint32_t number, struct error *error) {
    return number == EVERY_SESSION || end_sessions(number, true, error);
}

bool session_stop_all(struct error *error) {
    return end_sessions(EVERY_SESSION, true, error);
}

void session_abandon_all(void) {
    end_sessions(EVERY_SESSION, false, NULL);
}

void session_stop_for_exit(void) {
    if (owner != getpid() || atomic_exchange(&is_exiting, true))
        return;
    sampling_halt();
    struct removal removal = {.number = EVERY_SESSION, .keeps_profiles = true};
    struct error error;
    if (!drain_call(remove_task, &removal, &error))
        log_error("the profile is not written: %s", error.text);
    close_removed(&removal, &error);
    await_other_closers();
}

static void *stop_on_own_thread(void *number) {
    struct error error;
    session_stop((uint32_t)(uintptr_t)number, &error);
    return NULL;
}

/* The drain thread must not wait for the disk. */
static bool on_timeout(uint32_t number) {
    pthread_t thread;
    return own_thread_start(&thread, "sampler timeout", stop_on_own_thread,
                            (void *)(uintptr_t)number) == 0 &&
           pthread_detach(thread) == 0;
}

static uint32_t try_to_start(struct options *options, struct error *error) {
    if (!events_negotiate(options, error) || !drain_start(on_timeout, error)) {
        options_free(options);
        return 0;
    }
    /* Native code can call exit() without the JVM's knowing. */
    if (atomic_exchange(&owner, getpid()) == 0 && atexit(session_stop_for_exit) != 0)
        log_warn("out of memory: no profile will be written if native code ends the process");

    struct recording *recording = recording_open(options, error);
    if (!recording)
        return 0;
    uint32_t number = recording->number = ++last_number;
    if (!drain_call(add_task, recording, error)) {
        recording_close(recording, &(struct error){0});
        return 0;
    }
    if (sampling_update(error))
        return number;
    end_sessions(number, false, &(struct error){0});
    return 0;
}

uint32_t session_start(struct options *options, struct error *error) {
    uint32_t number = try_to_start(options, error);
    if (number == 0)
        alloc_abandon();
    return number;
}

static struct recording *find(uint32_t number) {
    struct recording **recordings = drain_recordings();
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (recordings[i] && recordings[i]->number == number)
            return recordings[i];
    }
    return NULL;
}

static bool store_health_task(void *argument, struct error *error) {
    struct dump *dump = argument;
    struct recording *recording = find(dump->number);
    if (!recording)
        return fail(error, "that profile is no longer being recorded");
    store_health(recording->store, &dump->store);
    return true;
}

static bool dump_task(void *argument, struct error *error) {
    const struct dump *dump = argument;
    struct vitals vitals = drain_vitals();
    return store_health_task(argument, error) && recording_dump(find(dump->number), &vitals, error);
}

bool session_dump(uint32_t number, struct error *error) {
    events_catch_up();
    struct dump dump = {.number = number};
    if (!drain_call(dump_task, &dump, error))
        return false;
    int64_t deadline = clock_now(CLOCK_MONOTONIC) + DISK_PATIENCE;
    while (pause_unless_past(deadline)) {
        if (!drain_call(store_health_task, &dump, error)) {
            await_other_closers();
            return true;
        }
        if (dump.store.queued_windows == 0)
            return true;
    }
    return fail(error, "the profile is not written yet: %s",
                dump.store.failing ? dump.store.last_error.text : "the disk is slow");
}

static bool status_task(void *argument, struct error *error) {
    (void)error;
    struct agent_status *status = argument;
    struct recording **recordings = drain_recordings();
    struct vitals vitals = drain_vitals();
    status->backend = vitals.backend;
    status->threads = threads_count();
    status->own_memory = vitals.own_memory;
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (recordings[i])
            recording_status(recordings[i], &vitals, &status->sessions[status->session_count++]);
    }
    return true;
}

bool session_status(struct agent_status *status) {
    *status = (struct agent_status){.backend = ""};
    return owner == 0 || drain_call(status_task, status, NULL);
}

bool session_dump_all(struct error *error) {
    struct agent_status *status = malloc(sizeof *status);
    if (!status)
        return fail(error, "out of memory");
    bool are_written = session_status(status) || fail(error, "the agent does not answer");
    for (size_t i = 0; i < status->session_count; i++)
        are_written &= session_dump(status->sessions[i].number, error);
    free(status);
    return are_written;
}
