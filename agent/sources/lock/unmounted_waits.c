/* In each period the drain thread pays one visit to the heap, at a random moment. Each waiter that
 * it finds stands for the period, whose length was chosen beforehand. */
#include "agent/sources/lock/unmounted_waits.h"

#include "agent/base/doorbell.h"
#include "agent/base/notices.h"
#include "agent/capture/capture.h"
#include "agent/jvm/hotspot/backend.h"
#include "agent/jvm/hotspot/java_fields.h"
#include "agent/jvm/virtual_threads.h"
#include "agent/sources/lock/blame.h"
#include "agent/sources/lock/deadlock.h"
#include "agent/sources/lock/heap_waiters.h"
#include "agent/sources/lock/monitors.h"
#include "agent/sources/source.h"
#include "agent/sources/wall/frozen_thread.h"
#include "output/samples/sample_log.h"
#include "support/hash.h"

#include <pthread.h>
#include <stdlib.h>

#define MISSING "lock_virtual_threads"
#define SUBSET "lock_virtual_threads_sampled"

#define BUSY_PERIOD (10 * MILLISECOND)
#define CALM_PERIOD (50 * MILLISECOND)
#define CALM_AFTER (2 * SECOND)
#define RETRY_AFTER (2 * MILLISECOND)
#define PATIENCE (2 * SECOND)

enum {
    /* A period is at least this many times the CPU time of a visit. */
    BUSY_PERIOD_PER_WORK = 100,
    CALM_PERIOD_PER_WORK = 200,
    SUBSET_SIZE = 400,
    MOST_STACKS = 32, /* in a visit; beyond that, each stands for several waiters */
    FOLLOWED = 128,
    MOST_WANTED = 16,
    LONGEST_SIGNATURE = 260,
};

/* A wait that the last visit saw too goes on in the same row. */
struct followed_wait {
    uint64_t id, mark, turn;
    struct subject subject;
};

struct wanted_holder {
    uint32_t lock;
    struct holder holder;
    int64_t time;
};

struct watch {
    struct listing listing;
    struct frozen_reader *reader;
    uint64_t random, visits;
    size_t edge_count;
    struct heap_waiters waiters;
    struct followed_wait followed[FOLLOWED];
    struct wait_edge edges[MOST_WAIT_EDGES];
    struct wanted_holder lately_wanted[MOST_WANTED]; /* a deadlock may lead through them */
};

static const struct container_layout *_Atomic layout_in_use; /* NULL while it is off */

static struct {
    pthread_mutex_t lock;
    struct wanted_holder list[MOST_WANTED];
    size_t count;
} wanted = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct {
    struct watch *watch; /* NULL until there are virtual threads */
    int64_t period_start, period, visit_at;
    int64_t work;         /* a running mean of a visit's CPU time */
    int64_t last_waiter;  /* when one was seen */
    int64_t failed_since; /* or 0 */
    int64_t next_report;
} visits;

void unmounted_waits_start(JNIEnv *jni, bool can_read_jvm) {
    if (!virtual_threads_exist())
        return;
    const struct container_layout *layout =
        can_read_jvm ? hotspot_containers(backend_hotspot_vm, jni) : NULL;
    if (layout && heap_locks_open(jni, backend_hotspot_vm, layout))
        layout_in_use = layout;
    else
        notice_raise(MISSING, LOG_LEVEL_INFO,
                     "virtual threads cannot be listed here, so lock misses their waits for the "
                     "locks of java.util.concurrent");
    doorbell_ring();
}

void unmounted_waits_stop(void) {
    layout_in_use = NULL;
}

bool unmounted_waits_want_holder(uint32_t lock, const struct holder *holder) {
    pthread_mutex_lock(&wanted.lock);
    bool is_taken = layout_in_use && wanted.count < MOST_WANTED;
    if (is_taken)
        wanted.list[wanted.count++] =
            (struct wanted_holder){lock, *holder, clock_now(CLOCK_MONOTONIC)};
    pthread_mutex_unlock(&wanted.lock);
    if (is_taken)
        doorbell_ring();
    return is_taken;
}

/* Subsets in their order would long pass by a group of threads that were started together. */
static bool list_threads(struct watch *watch) {
    return frozen_list(&watch->listing, hash_draw(&watch->random) / 2);
}

static bool read_thread(struct watch *watch, const struct listed_thread *thread,
                        struct frozen_marks *marks, struct frozen_thread *read) {
    return frozen_mark(&watch->listing, thread, false, marks) == FROZEN_READ &&
           frozen_read(watch->reader, thread, marks, read) == FROZEN_READ;
}

static uint32_t id_of(const struct heap_lock *lock) {
    return (uint32_t)hash_word(lock->address) | 1;
}

/* The drain thread's questions are the second half. */
static struct holder_question *take_replies(int64_t now, bool gives_up) {
    struct holder_question *vacant = NULL;
    for (size_t i = HOLDER_QUESTIONS_EACH; i < HOLDER_QUESTION_LIMIT; i++) {
        struct holder_question *question = &holder_questions[i];
        if (holders_take_reply(question, gives_up || now - question->time > CALM_PERIOD) ==
            HOLDER_LET_GO)
            blame_note_no_holder(question->lock, question->time);
        if (question->tid == HOLDER_NOT_ASKED)
            vacant = question;
    }
    return vacant;
}

/* The witness stood before, and the thread's frames stay the same until it has stood again. */
static bool sample_unmounted_holder(struct watch *watch, uint32_t lock,
                                    const struct listed_thread *thread,
                                    const struct witness *witness) {
    struct frozen_marks marks;
    struct frozen_thread read;
    if (frozen_mark(&watch->listing, thread, false, &marks) != FROZEN_READ ||
        !witness_stands(witness) ||
        frozen_read(watch->reader, thread, &marks, &read) != FROZEN_READ)
        return false;
    read.sample.event = EVENT_HOLDER;
    read.sample.time = clock_now(CLOCK_MONOTONIC);
    read.sample.lock = lock;
    blame_record_holder(&read.observation);
    return true;
}

/* False if the holder is not among the virtual threads. Sets its id in any case, if that is known.
 */
static bool find_virtual_holder(const struct watch *watch, struct holder *holder,
                                struct listed_thread *thread) {
    const struct listing *listing = &watch->listing;
    bool is_virtual = false;
    if (!witness_stands(&holder->witness))
        return false;
    if (holder->witness_refers_to_it) {
        if (heap_locks_thread_at(listing, holder->witness.address, thread, &is_virtual))
            holder->java_id = thread->id;
        return is_virtual && holder->java_id;
    }
    const struct listed_thread *found =
        holder->anonymous_monitor ? heap_locks_anonymous_owner(listing, holder->anonymous_monitor)
                                  : NULL;
    if (found)
        monitors_note_anonymous_owner(holder->anonymous_monitor, holder->java_id = found->id);
    for (size_t i = 0; !found && !holder->anonymous_monitor && i < listing->thread_count; i++)
        found = listing->threads[i].id == holder->java_id ? &listing->threads[i] : NULL;
    if (found)
        *thread = *found;
    return found != NULL;
}

static void sample_holder(struct watch *watch, uint32_t lock, struct holder holder) {
    struct listed_thread thread;
    bool is_virtual = find_virtual_holder(watch, &holder, &thread);
    if (!holders_are_wanted ||
        (is_virtual && sample_unmounted_holder(watch, lock, &thread, &holder.witness)))
        return;
    int64_t now = clock_now(CLOCK_MONOTONIC);
    holder.thread = holder.java_id ? holders_find_running(holder.java_id) : NULL;
    struct holder_question *question = take_replies(now, false);
    if (!holder.thread)
        blame_note_no_holder(lock, now);
    else if (question)
        holders_ask(question, lock, &holder);
}

static struct holder holder_of(const struct heap_lock *lock) {
    return (struct holder){.witness = holders_witness_of_lock(lock->address),
                           .witness_refers_to_it = true};
}

/* In place of that lock's last, or else of the oldest. */
static void remember(struct watch *watch, const struct wanted_holder *holder) {
    struct wanted_holder *place = watch->lately_wanted;
    for (size_t i = 0; i < MOST_WANTED && place->lock != holder->lock; i++) {
        struct wanted_holder *other = &watch->lately_wanted[i];
        place = other->lock == holder->lock || other->time < place->time ? other : place;
    }
    *place = *holder;
}

static void serve_watcher(struct watch *watch) {
    struct wanted_holder list[MOST_WANTED];
    pthread_mutex_lock(&wanted.lock);
    size_t count = wanted.count;
    memcpy(list, wanted.list, count * sizeof *list);
    wanted.count = 0;
    pthread_mutex_unlock(&wanted.lock);
    bool is_listed = count > 0 && watch && list_threads(watch);
    for (size_t i = 0; i < count; i++) {
        if (!is_listed) {
            blame_note_no_holder(list[i].lock, clock_now(CLOCK_MONOTONIC));
            continue;
        }
        sample_holder(watch, list[i].lock, list[i].holder);
        remember(watch, &list[i]);
    }
}

/* `share` is how many of the listed waiters it stands for. */
static void count_wait(struct watch *watch, const struct sighted_wait *wait, uint32_t share,
                       int64_t now) {
    const struct listed_thread *thread = wait->thread;
    int64_t time = later(visits.period, now - visits.period_start), end = now + time / 2;
    uint64_t weight = (uint64_t)time * share * thread->weight;
    struct followed_wait *followed = &watch->followed[thread->id % FOLLOWED];
    struct frozen_marks marks;
    struct frozen_thread read;
    bool is_marked = frozen_mark(&watch->listing, thread, false, &marks) == FROZEN_READ;
    if (is_marked && weight == (uint64_t)time && followed->id == thread->id &&
        followed->mark == marks.whole && followed->turn + 1 == watch->visits &&
        waits_prolong(followed->subject, end, time)) {
        followed->turn++;
        return;
    }
    struct heap_lock lock;
    if (!is_marked || !heap_locks_awaited_by(&watch->listing, thread, &lock) ||
        lock.address != wait->lock.address ||
        frozen_read(watch->reader, thread, &marks, &read) != FROZEN_READ)
        frozen_describe_unread(thread, marks.state, &read);
    char signature[LONGEST_SIGNATURE];
    heap_locks_signature(&wait->lock, signature, sizeof signature);
    read.observation.texts[TEXT_CLASS] = signature;
    read.sample.event = EVENT_LOCK;
    read.sample.state = THREAD_STATE_NONE;
    read.sample.time = end - time;
    read.sample.duration = time;
    read.sample.weight = weight;
    read.sample.row_flags = weight > (uint64_t)time ? ROW_JOINED : 0;
    read.sample.lock = id_of(&wait->lock);
    struct subject subject = waits_record_sampled(&read.observation);
    *followed = (struct followed_wait){read.sample.row_flags ? 0 : thread->id, marks.whole,
                                       watch->visits, subject};
}

static void sample_holders(struct watch *watch, size_t first) {
    uintptr_t seen[HOLDER_QUESTIONS_EACH] = {0};
    for (size_t i = 0, count = 0; i < watch->waiters.count && count < COUNT_OF(seen); i++) {
        const struct heap_lock *lock =
            &watch->waiters.waits[(first + i) % watch->waiters.count].lock;
        size_t at = 0;
        while (at < count && seen[at] != lock->address)
            at++;
        if (at < count || lock->kind == BLOCKER_OWNERLESS)
            continue;
        seen[count++] = lock->address;
        sample_holder(watch, id_of(lock), holder_of(lock));
    }
}

static bool has_time_limit(const struct stack *stack) {
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];
        if (frame && frame_is_java(frame) &&
            strcmp(frame->method->class_name, "java/util/concurrent/locks/LockSupport") == 0)
            return strcmp(frame->method->name, "park") != 0;
    }
    return true;
}

static bool has_edge(const struct watch *watch, uint64_t waiter) {
    for (size_t i = 0; i < watch->edge_count; i++) {
        if (watch->edges[i].waiter == waiter)
            return true;
    }
    return false;
}

/* Every thread of a cycle holds a lock, so only holders' own waits need to be looked at. */
static void follow_holder(struct watch *watch, struct holder holder) {
    struct listed_thread thread, next;
    struct heap_lock lock;
    struct frozen_marks marks;
    struct frozen_thread read;
    for (bool is_virtual = find_virtual_holder(watch, &holder, &thread);
         is_virtual && watch->edge_count < MOST_WAIT_EDGES; thread = next) {
        if (has_edge(watch, thread.id) || !heap_locks_awaited_by(&watch->listing, &thread, &lock) ||
            lock.kind != BLOCKER_REENTRANT || !read_thread(watch, &thread, &marks, &read) ||
            read.sample.state != THREAD_STATE_PARKED || has_time_limit(&read.observation.stack))
            return;
        holder = holder_of(&lock);
        is_virtual = find_virtual_holder(watch, &holder, &next);
        if (!holder.java_id)
            return;
        struct wait_edge *edge = &watch->edges[watch->edge_count++];
        *edge = (struct wait_edge){.waiter = thread.id,
                                   .holder = holder.java_id,
                                   .mark = marks.whole,
                                   .lock = id_of(&lock)};
        char signature[LONGEST_SIGNATURE];
        heap_locks_signature(&lock, signature, sizeof signature);
        struct heap_reader heap = listing_reader(&watch->listing, &thread);
        bool is_named = heap_thread_name(&heap, thread.object.address, read.name, sizeof read.name);
        deadlock_describe(edge, is_named && heap_end(&heap) ? read.name : "", signature);
    }
}

static void report_edges(struct watch *watch, int64_t now) {
    watch->edge_count = 0;
    for (size_t i = 0; i < watch->waiters.count; i++) {
        const struct heap_lock *lock = &watch->waiters.waits[i].lock;
        if (lock->kind == BLOCKER_REENTRANT &&
            (i == 0 || lock->address != watch->waiters.waits[i - 1].lock.address))
            follow_holder(watch, holder_of(lock));
    }
    for (size_t i = 0; i < MOST_WANTED; i++) {
        if (watch->lately_wanted[i].lock &&
            now - watch->lately_wanted[i].time < 2 * DEADLOCK_PERIOD)
            follow_holder(watch, watch->lately_wanted[i].holder);
    }
    deadlock_report(EDGES_OF_UNMOUNTED, watch->edges, watch->edge_count);
}

static void tell_of_listing(const struct listing *listing, size_t wait_count) {
    if (listing->lacks_root)
        notice_raise(MISSING, LOG_LEVEL_WARN,
                     "with -Djdk.trackAllThreads=false, lock misses waits of virtual threads that "
                     "were not started by an executor");
    if (listing->is_subset || wait_count > MOST_STACKS)
        notice_raise(SUBSET, LOG_LEVEL_INFO,
                     "lock counts a weighted subset of the virtual threads, as there are so many");
    else
        notice_withdraw(SUBSET);
}

/* False if the collector got in the way. */
static bool pay_visit(struct watch *watch, int64_t now) {
    const struct listing *listing = &watch->listing;
    if (!list_threads(watch) || !heap_waiters_find(&watch->waiters, listing))
        return false;
    watch->visits++;
    size_t chance = hash_word(now) / 2,
           share = (watch->waiters.count + MOST_STACKS - 1) / MOST_STACKS;
    if (share > 0) {
        visits.last_waiter = now;
        for (size_t i = chance % share; i < watch->waiters.count; i += share)
            count_wait(watch, &watch->waiters.waits[i], (uint32_t)share, now);
        sample_holders(watch, chance);
    }
    if (now >= visits.next_report) {
        visits.next_report = now + DEADLOCK_PERIOD;
        report_edges(watch, now);
    }
    tell_of_listing(listing, watch->waiters.count);
    return true;
}

static void plan_period(int64_t start) {
    bool is_busy = start - visits.last_waiter < CALM_AFTER;
    visits.period_start = start;
    visits.period = is_busy ? later(BUSY_PERIOD, BUSY_PERIOD_PER_WORK * visits.work)
                            : later(CALM_PERIOD, CALM_PERIOD_PER_WORK * visits.work);
    visits.visit_at = start + (int64_t)(hash_word(start) % (uint64_t)visits.period);
    visits.failed_since = 0;
}

static struct watch *new_watch(const struct container_layout *layout) {
    struct watch *watch = calloc(1, sizeof *watch);
    if (watch) {
        watch->listing.vm = backend_hotspot_vm;
        watch->listing.layout = layout;
        watch->listing.subset_size = SUBSET_SIZE;
        watch->reader = frozen_reader_new(&watch->listing);
    }
    if (watch && watch->reader)
        return watch;
    notice_raise(MISSING, LOG_LEVEL_WARN, "out of memory, so lock misses waits of virtual threads");
    free(watch);
    return NULL;
}

static void visit(const struct container_layout *layout, int64_t now) {
    if (!visits.watch && containers_are_in_use(backend_hotspot_vm, layout))
        visits.watch = new_watch(layout);
    int64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID);
    if (visits.watch && !pay_visit(visits.watch, now)) {
        visits.failed_since = visits.failed_since ? visits.failed_since : now;
        visits.visit_at = now + later(RETRY_AFTER, (now - visits.failed_since) / 4);
        if (now - visits.failed_since < PATIENCE)
            return;
        notice_raise(MISSING, LOG_LEVEL_INFO,
                     "the heap could not be read at times, and lock then missed waits of virtual "
                     "threads");
    }
    visits.work += (clock_now(CLOCK_THREAD_CPUTIME_ID) - start - visits.work) / 16;
    plan_period(later(visits.period_start + visits.period, now));
}

static void close_watch(int64_t now) {
    take_replies(now, true);
    if (visits.watch) {
        frozen_reader_free(visits.watch->reader);
        deadlock_report(EDGES_OF_UNMOUNTED, NULL, 0);
        notice_withdraw(SUBSET);
    }
    free(visits.watch);
    memset(&visits, 0, sizeof visits);
}

int64_t unmounted_waits_tick(int64_t now) {
    const struct container_layout *layout = capture_state.depth ? layout_in_use : NULL;
    if (!layout) {
        close_watch(now);
        return INT64_MAX;
    }
    if (!visits.period)
        plan_period(now);
    take_replies(now, false);
    if (now >= visits.visit_at)
        visit(layout, now);
    serve_watcher(visits.watch);
    return visits.visit_at - clock_now(CLOCK_MONOTONIC);
}

size_t unmounted_waits_memory(void) {
    return visits.watch ? sizeof *visits.watch + frozen_reader_memory(visits.watch->reader) : 0;
}
