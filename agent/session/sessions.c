#include "agent/session/sessions.h"

#include "agent/base/notices.h"
#include "agent/base/own_thread.h"
#include "agent/jvm/backend.h"
#include "agent/session/drain.h"
#include "agent/session/engine.h"
#include "agent/sources/sources.h"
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
    struct session *removed[SESSION_LIMIT];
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
    struct session *session = argument;
    struct session **sessions = drain_sessions();
    if (is_exiting)
        return fail(error, "the JVM is shutting down");
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (!sessions[i]) {
            struct agent_cost cost = drain_cost();
            session_begin(session, cost);
            sessions[i] = session;
            return true;
        }
    }
    return fail(error, "%d profiles are being recorded already; stop one first", SESSION_LIMIT);
}

static bool remove_task(void *argument, struct error *error) {
    (void)error;
    struct removal *removal = argument;
    struct session **sessions = drain_sessions();
    struct agent_cost cost = drain_cost();
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (!sessions[i] ||
            (removal->number != EVERY_SESSION && removal->number != sessions[i]->number))
            continue;
        session_end(sessions[i], cost, removal->keeps_profiles);
        removal->removed[removal->count++] = sessions[i];
        sessions[i] = NULL;
        closing_count++;
    }
    return true;
}

static bool close_removed(struct removal *removal, struct error *error) {
    bool are_written = true;
    for (size_t i = 0; i < removal->count; i++) {
        are_written &= session_close(removal->removed[i], error);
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
    sources_catch_up(false);
    struct removal removal = {.number = number, .keeps_profiles = keeps_profiles};
    if (!drain_call(remove_task, &removal, error))
        return false;
    /* The files come first, as a JVM that is shutting down may never answer again. */
    bool are_written = close_removed(&removal, error);
    if (removal.count == 0 || number == EVERY_SESSION)
        await_other_closers();
    if (removal.count > 0 && !is_exiting)
        engine_update(NULL);
    return are_written;
}

bool session_stop(uint32_t number, struct error *error) {
    return number == EVERY_SESSION || end_sessions(number, true, error);
}

bool session_stop_all(struct error *error) {
    return end_sessions(EVERY_SESSION, true, error);
}

/* Their open windows cannot be trusted. */
static void abandon_all(void) {
    end_sessions(EVERY_SESSION, false, NULL);
}

/* It leaves the JVM alone, and no session can start afterwards. */
static void stop_for_exit(void) {
    if (owner != getpid() || atomic_exchange(&is_exiting, true))
        return;
    engine_halt();
    struct removal removal = {.number = EVERY_SESSION, .keeps_profiles = true};
    struct error error;
    if (!drain_call(remove_task, &removal, &error))
        log_error("the profile is not written: %s", error.text);
    close_removed(&removal, &error);
    await_other_closers();
}

bool sessions_open(JavaVM *java_vm, enum backend_choice backend, struct error *error) {
    static const struct engine_owner hooks = {.on_failure = abandon_all, .on_exit = stop_for_exit};
    return engine_open(java_vm, backend, &hooks, error);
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
    if (!engine_prepare(options, error) || !drain_start(on_timeout, error)) {
        options_free(options);
        return 0;
    }
    /* Native code can call exit() without the JVM's knowing. */
    if (atomic_exchange(&owner, getpid()) == 0 && atexit(stop_for_exit) != 0)
        notice_raise("exit", LOG_LEVEL_WARN,
                     "out of memory: no profile will be written if native code ends the process");

    struct session *session = session_open(options, error);
    if (!session)
        return 0;
    uint32_t number = session->number = ++last_number;
    if (!drain_call(add_task, session, error)) {
        session_close(session, &(struct error){0});
        return 0;
    }
    if (engine_update(error))
        return number;
    end_sessions(number, false, &(struct error){0});
    return 0;
}

uint32_t session_start(struct options *options, struct error *error) {
    uint32_t number = try_to_start(options, error);
    if (number == 0)
        engine_abandon();
    return number;
}

static struct session *find(uint32_t number) {
    struct session **sessions = drain_sessions();
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (sessions[i] && sessions[i]->number == number)
            return sessions[i];
    }
    return NULL;
}

static bool store_health_task(void *argument, struct error *error) {
    struct dump *dump = argument;
    struct session *session = find(dump->number);
    if (!session)
        return fail(error, "that profile is no longer being recorded");
    store_health(session->store, &dump->store);
    return true;
}

static bool dump_task(void *argument, struct error *error) {
    const struct dump *dump = argument;
    struct agent_cost cost = drain_cost();
    return store_health_task(argument, error) && session_flush(find(dump->number), cost, error);
}

bool session_dump(uint32_t number, struct error *error) {
    sources_catch_up(false);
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
    struct session **sessions = drain_sessions();
    struct agent_cost cost = drain_cost();
    const struct backend *backend = backend_in_use;
    status->backend = backend ? backend->name : "";
    status->threads = threads_count();
    status->own_memory = cost.memory;
    for (size_t i = 0; i < SESSION_LIMIT; i++) {
        if (sessions[i])
            session_describe(sessions[i], cost, &status->sessions[status->session_count++]);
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
