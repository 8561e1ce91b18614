/* The writer takes the lock only between steps, and serves the journal before all else. */
#include "agent/store/writer.h"

#include "agent/base/log.h"
#include "agent/store/files.h"

#include <errno.h>
#include <string.h>

#define SHORTEST_RETRY SECOND
#define LONGEST_RETRY (60 * SECOND)
#define LONGEST_HOUSEKEEPING_PERIOD (3600 * SECOND)
#define LONGEST_HOUSEKEEPING_AT_CLOSE SECOND

enum {
    /* Work that is repeated waits this many times the CPU time that it took. */
    RETRY_REST = 200,
    HOUSEKEEPING_REST = 1000,
};

static void begin_step(struct store *store) {
    store->busy_since = clock_now(CLOCK_MONOTONIC);
}

static int64_t after_rest(int64_t cpu_time_before, int factor, int64_t least, int64_t most) {
    int64_t rest = (clock_now(CLOCK_THREAD_CPUTIME_ID) - cpu_time_before) * factor;
    return clock_now(CLOCK_MONOTONIC) + (rest < least ? least : rest > most ? most : rest);
}

static void report_fault(struct store *store, const struct error *error, bool is_final) {
    pthread_mutex_lock(&store->lock);
    store->last_error = *error;
    pthread_mutex_unlock(&store->lock);
    /* The one profile of a session without windows is written just before closing. */
    bool closing_reports_it =
        store->loop == 0 ? store->window_is_failing : store->closing_since && !is_final;
    if (!closing_reports_it && fault_is_new(&store->last_fault))
        log_warn("%s; %s", error->text,
                 is_final ? "the file is left out" : "writing will be tried again");
}

/* The next window that `is_wanted`, after one that is known to the writer or from the start. */
static struct window *next_window(struct store *store, const struct window *after,
                                  bool (*is_wanted)(const struct window *)) {
    pthread_mutex_lock(&store->lock);
    struct window *window = after ? after->next : store->queue.first;
    while (window && !is_wanted(window))
        window = window->next;
    if (window)
        window->known_to_writer = true;
    pthread_mutex_unlock(&store->lock);
    begin_step(store);
    return window;
}

static void remove_window(struct store *store, struct window *window) {
    journal_file_release(&window->journal);
    pthread_mutex_lock(&store->lock);
    queue_remove(&store->queue, window);
    pthread_mutex_unlock(&store->lock);
}

static bool has_checkpoints(const struct window *window) {
    return window->pending.bytes.size > 0 || window->outgoing.bytes.size > 0;
}

static bool take_checkpoints(struct store *store, struct window *window) {
    pthread_mutex_lock(&store->lock);
    if (window->outgoing.bytes.size == 0 || window->pending.begins_journal) {
        chunk_free(&window->outgoing);
        window->outgoing = window->pending;
        window->pending = (struct chunk){0};
    }
    pthread_mutex_unlock(&store->lock);
    return window->outgoing.bytes.size > 0;
}

static bool write_checkpoints(struct store *store, struct window *window, int home) {
    struct chunk *chunk = &window->outgoing;
    struct journal_file *journal = &window->journal;
    bool written =
        chunk->begins_journal
            ? journal_file_begin(journal, home, &window->id, &chunk->bytes)
            : journal->exists && journal_file_append(journal, home, &window->id, &chunk->bytes);
    if (written) {
        window->journaled_samples = chunk->samples;
    } else if (!chunk->begins_journal && !journal->exists) {
        pthread_mutex_lock(&store->lock);
        window->lost_journal = true;
        pthread_mutex_unlock(&store->lock);
    } else {
        return false;
    }
    chunk_free(chunk);
    return true;
}

static bool update_journal(struct store *store, struct window *window, struct error *error) {
    int home = destination_open_home(&store->destination, error);
    bool written = home >= 0;
    while (written && take_checkpoints(store, window))
        written = write_checkpoints(store, window, home) ||
                  file_fail(error, store->destination.home.data);
    close_keeping_errno(home);

    /* A window that has ended keeps the journal that it has: its content is in memory. */
    pthread_mutex_lock(&store->lock);
    if (window->state != STATE_OPEN && !written) {
        chunk_free(&window->outgoing);
        chunk_free(&window->pending);
    }
    pthread_mutex_unlock(&store->lock);
    return written;
}

static void update_journals(struct store *store) {
    if (!store->destination.takes_journals)
        return;
    struct error error;
    bool failed = false;
    for (struct window *window = NULL; (window = next_window(store, window, has_checkpoints));)
        failed |= !update_journal(store, window, &error);
    store->journal_is_failing = failed;
    if (failed)
        report_fault(store, &error, false);
}

static bool is_dropped(const struct window *window) {
    return window->state == STATE_DROPPED;
}

/* What a dropped window's journal holds is not lost: once unlocked, it will be recovered. */
static void let_go_of_dropped(struct store *store) {
    for (struct window *window; (window = next_window(store, NULL, is_dropped));) {
        int home = window->journal.exists ? destination_open_home(&store->destination, NULL) : -1;
        bool is_journaled =
            home >= 0 && journal_file_is_intact(&window->journal, home, &window->id);
        close_keeping_errno(home);
        pthread_mutex_lock(&store->lock);
        queue_count_loss(&store->queue, window, is_journaled);
        pthread_mutex_unlock(&store->lock);
        remove_window(store, window);
    }
}

/* Waiting would not help this window, and would hold up the later ones. */
static bool is_hopeless(int failure) {
    return failure == EISDIR || failure == EFBIG || failure == ENAMETOOLONG;
}

static bool is_finished(const struct window *window) {
    return window->state == STATE_FINISHED;
}

static bool is_unpacked(const struct window *window) {
    return is_finished(window) && window->content.log;
}

/* False if the window was dropped meanwhile. */
static bool take_content(struct store *store, struct window *window) {
    pthread_mutex_lock(&store->lock);
    bool is_there = window->in_writers_hands = is_finished(window);
    /* All of a window's files tell of the same loss, even if they take several attempts. */
    if (window->done_targets == 0)
        window->earlier_loss = store->queue.unrecorded;
    pthread_mutex_unlock(&store->lock);
    return is_there;
}

static void add_loss(const struct store *store, struct sample_log *log, const struct loss *loss,
                     int sign) {
    for (size_t event = 0; event < store->queue.event_count; event++) {
        struct metadata *metadata = store_event_metadata(store, log, event);
        if (metadata) {
            metadata->dropped += sign * loss->samples.of[event];
            metadata->dropped_windows += sign * loss->windows.of[event];
        }
    }
}

/* In a folder the totals are in the collapsed files, since retention takes the other first. */
static void note_written(struct store *store, struct window *window, const struct target *target) {
    struct loss *unrecorded = &store->queue.unrecorded;
    pthread_mutex_lock(&store->lock);
    for (size_t event = 0; event < store->queue.event_count; event++)
        if (*target->event ? strcmp(target->event, store->events[event]) == 0
                           : !store->destination.is_folder) {
            window->written_events |= UINT32_C(1) << event;
            unrecorded->windows.of[event] -= window->earlier_loss.windows.of[event];
            unrecorded->samples.of[event] -= window->earlier_loss.samples.of[event];
        }
    pthread_mutex_unlock(&store->lock);
}

static bool has_every_event(const struct store *store, const struct window *window) {
    /* With no event that has totals, the one file is all there is. */
    if (store->queue.event_count == 0)
        return window->done_targets && !store->window_is_failing;
    return (size_t)__builtin_popcount(window->written_events) == store->queue.event_count;
}

/* Returns false if some are left for a later attempt. */
static bool write_files(struct store *store, struct window *window, struct sample_log *log) {
    struct destination *destination = &store->destination;
    struct finished_window finished = {&window->id, window->number, log, &window->journal, 0};
    bool is_done = true;
    bool has_failed = false;
    add_loss(store, log, &window->earlier_loss, 1);
    for (size_t i = 0; is_done && i < destination->target_count; i++) {
        struct error error;
        if (window->done_targets >> i & 1)
            continue;
        begin_step(store);
        if (destination_write(destination, &destination->targets[i], &finished, &error)) {
            note_written(store, window, &destination->targets[i]);
        } else {
            is_done = is_hopeless(errno);
            store->window_is_failing = has_failed = true;
            report_fault(store, &error, is_done);
        }
        window->done_targets |= (uint64_t)is_done << i;
    }
    add_loss(store, log, &window->earlier_loss, -1);
    store->window_is_failing = has_failed;
    store->retention.size += finished.size;
    if (has_every_event(store, window))
        destination_remove_journal(destination, &finished);
    return is_done;
}

static bool unpack_and_write(struct store *store, struct window *window) {
    const struct buffer *packed = &window->content.packed;
    struct sample_log *log =
        journal_decode(packed->data, packed->size, &(struct journal_summary){0}, NULL);
    if (!log) {
        struct error error;
        errno = ENOMEM;
        file_fail(&error, store_destination(store));
        store->window_is_failing = true;
        report_fault(store, &error, false);
        return false;
    }
    profile_metadata(sample_log_stacks(log))->recovered = 0;
    bool is_done = write_files(store, window, log);
    sample_log_destroy(log);
    return is_done;
}

/* Returns whether to go on with the next window. */
static bool write_window(struct store *store, struct window *window) {
    if (!take_content(store, window))
        return true;
    bool is_done = window->content.log ? write_files(store, window, window->content.log)
                                       : unpack_and_write(store, window);
    bool is_written = has_every_event(store, window);
    if (is_written)
        content_free(&window->content);

    pthread_mutex_lock(&store->lock);
    store->written_windows += is_written;
    window->in_writers_hands = is_written;
    if (is_done && !is_written)
        queue_drop(&store->queue, window);
    pthread_mutex_unlock(&store->lock);
    if (is_written)
        remove_window(store, window);
    return is_done;
}

static void pack_waiting_windows(struct store *store) {
    for (struct window *window = NULL; (window = next_window(store, window, is_unpacked));) {
        if (!take_content(store, window))
            continue;
        content_pack(&window->content);
        pthread_mutex_lock(&store->lock);
        queue_set_finished(&store->queue, window);
        window->in_writers_hands = false;
        pthread_mutex_unlock(&store->lock);
    }
}

/* Returns whether it tried to write a window. */
static bool serve_queue(struct store *store) {
    store->has_work = false;
    update_journals(store);
    let_go_of_dropped(store);
    if (!store->closing_since && clock_now(CLOCK_MONOTONIC) < store->next_attempt)
        return false;
    store->next_attempt = 0;
    bool has_tried = false;
    for (struct window *window; (window = next_window(store, NULL, is_finished));) {
        int64_t cpu_time = clock_now(CLOCK_THREAD_CPUTIME_ID);
        has_tried = true;
        if (!write_window(store, window)) {
            store->next_attempt = after_rest(cpu_time, RETRY_REST, SHORTEST_RETRY, LONGEST_RETRY);
            pack_waiting_windows(store);
            break;
        }
        update_journals(store);
        let_go_of_dropped(store);
    }
    return has_tried;
}

static bool yield_to_queue(void *context) {
    struct store *store = context;
    if (store->has_work)
        serve_queue(store);
    begin_step(store);
    return !store->closing_since ||
           store->busy_since - store->closing_since < LONGEST_HOUSEKEEPING_AT_CLOSE;
}

static void recover(struct store *store, int home, const struct yield *yield) {
    const char *folder = store->destination.home.data;
    struct recovery_result result;
    recover_folder(home, yield, &result);
    pthread_mutex_lock(&store->lock);
    store->recovered_windows += result.recovered;
    pthread_mutex_unlock(&store->lock);
    if (result.recovered > 0)
        log_info("recovered %zu of the windows in %s from journals", result.recovered, folder);
    if (result.problems > 0 && !store->reported_recovery_problem)
        log_warn("cannot recover %s%s", folder, result.last_problem.text);
    store->reported_recovery_problem |= result.problems > 0;
}

static void keep_house_if_due(struct store *store) {
    bool is_folder = store->destination.is_folder;
    bool is_due = clock_now(CLOCK_MONOTONIC) >= store->next_housekeeping ||
                  (is_folder && retention_is_exceeded(&store->retention));
    if (!is_due || !store->destination.takes_journals)
        return;
    int64_t cpu_time = clock_now(CLOCK_THREAD_CPUTIME_ID);
    int home = destination_open_home(&store->destination, NULL);
    if (home < 0)
        return;
    struct yield yield = {yield_to_queue, store};
    recover(store, home, &yield);
    if (is_folder)
        retention_apply(&store->retention, home, clock_now(CLOCK_REALTIME), &yield);
    close_keeping_errno(home);
    store->next_housekeeping =
        after_rest(cpu_time, HOUSEKEEPING_REST, 0, LONGEST_HOUSEKEEPING_PERIOD);
}

/* Returns whether the store opens. Space may well be freed before the first window needs it. */
static bool check_destination(struct store *store) {
    struct error error;
    bool is_writable = destination_check(&store->destination, &store->first, &error);
    bool is_full = !is_writable && (errno == ENOSPC || errno == EDQUOT);
    pthread_mutex_lock(&store->lock);
    bool opens = is_writable || is_full || store->check == CHECK_OVERDUE;
    if (!opens)
        store->last_error = error;
    if (!is_writable)
        store->destination.takes_journals = store->loop > 0;
    store->takes_journals = store->destination.takes_journals;
    store->check = opens ? CHECK_PASSED : CHECK_FAILED;
    pthread_cond_signal(&store->caller_wakes);
    pthread_mutex_unlock(&store->lock);
    if (opens && !is_writable)
        report_fault(store, &error, false);
    return opens;
}

/* Returns whether the store is closing. */
static bool await_work(struct store *store) {
    store->busy_since = 0;
    pthread_mutex_lock(&store->lock);
    while (!store->has_work && !store->closing_since) {
        if (store->next_attempt == 0)
            pthread_cond_wait(&store->writer_wakes, &store->lock);
        else if (!store_wait(store, &store->writer_wakes, store->next_attempt))
            break;
    }
    bool is_closing = store->closing_since != 0;
    pthread_mutex_unlock(&store->lock);
    return is_closing;
}

static bool has_journal(const struct window *window) {
    return window->journal.exists;
}

static void finish(struct store *store) {
    for (struct window *window = NULL; (window = next_window(store, window, has_journal));)
        journal_file_release(&window->journal);
    pthread_mutex_lock(&store->lock);
    store->writer_is_done = true;
    bool is_abandoned = store->is_abandoned;
    pthread_cond_signal(&store->caller_wakes);
    pthread_mutex_unlock(&store->lock);
    if (is_abandoned)
        store_free(store);
}

void *store_run_writer(void *argument) {
    struct store *store = argument;
    if (!check_destination(store))
        return NULL;
    keep_house_if_due(store);
    for (bool is_closing = false; !is_closing;) {
        is_closing = await_work(store);
        if (serve_queue(store))
            keep_house_if_due(store);
    }
    finish(store);
    return NULL;
}
