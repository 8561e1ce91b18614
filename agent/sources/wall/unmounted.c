/* In each period the drain thread pays one visit to the heap: it lists the virtual threads, or a
 * weighted subset of them, and counts those that are unmounted. Mounted ones are sampled through
 * their carriers. A thread that is listed every time is followed, so that its wait is one row. */
#include "agent/sources/wall/unmounted.h"

#include "agent/base/budget.h"
#include "agent/base/doorbell.h"
#include "agent/base/notices.h"
#include "agent/capture/capture.h"
#include "agent/jvm/hotspot/backend.h"
#include "agent/jvm/hotspot/java_fields.h"
#include "agent/jvm/virtual_threads.h"
#include "agent/profile/window.h"
#include "agent/sources/source.h"
#include "agent/sources/wall/frozen_thread.h"
#include "support/hash.h"

#include <stdlib.h>

#define MISSING "virtual_threads"
#define SUBSET "virtual_threads_sampled"
#define SLOWED "virtual_threads_slowed"

/* The CPU time that a visit may take on average, and what may be saved up for costly ones. */
#define ALLOWANCE MILLISECOND
#define MOST_CREDIT (30 * MILLISECOND)
#define SHORTEST_LOOKOUT (100 * MILLISECOND)
#define RETRY_AFTER (2 * MILLISECOND)
#define PATIENCE (2 * SECOND)

enum {
    MOST_FOLLOWED = VIRTUAL_SUBJECTS,
    /* A visit that stands for several intervals takes a subset for each. */
    SUBSET_SIZE = 8,
    MOST_SUBSETS = 40,
    /* Waking costs as much as a subset does, so with no thread to follow a period is this long. */
    INTERVALS_PER_SLOW_PERIOD = 5,
    INDEX_SIZE = 4 * MOST_FOLLOWED,
    /* After so many visits in one wait, only one in so many looks at all of the stack. */
    VISITS_PER_FULL_LOOK = 8,
    MOST_ATTEMPTS = 4,
};

struct follower {
    uint64_t id;               /* 0 while vacant */
    struct frozen_marks marks; /* from the last full look */
    uint32_t generation;
    uint32_t visits; /* to this wait */
    uint64_t listed_in, counted_in;
};

struct visit {
    uint64_t number;
    int64_t time;      /* that it stands for; 0 once it is over */
    size_t done;       /* threads, if the collector has interrupted it */
    unsigned attempts; /* at the next one */
};

struct watch {
    struct listing listing;
    struct frozen_reader *reader;
    struct visit visit;
    uint32_t next_vacant;
    uint32_t follower_end;      /* all from here on are vacant */
    uint16_t index[INDEX_SIZE]; /* by id: one more than a follower's place */
    struct follower followers[MOST_FOLLOWED];
};

static const struct container_layout *_Atomic known_layout;
static _Atomic int64_t wanted_interval;

static struct {
    int64_t interval;
    int64_t period;
    int64_t period_start; /* each period has one visit, at a random moment */
    int64_t owed;         /* time that no visit has stood for yet */
    int64_t credit;
    int64_t listed_at;
    struct watch *watch; /* NULL until there are virtual threads */
} unmounted;

static bool has_hotspot_backend(void) {
    return backend_in_use && strcmp(backend_in_use->name, "hotspot") == 0;
}

void unmounted_start(JNIEnv *jni, int64_t interval) {
    if (!virtual_threads_exist())
        return;
    const struct container_layout *layout =
        has_hotspot_backend() ? hotspot_containers(backend_hotspot_vm, jni) : NULL;
    if (!layout) {
        notice_raise(MISSING, LOG_LEVEL_INFO,
                     "%s cannot list virtual threads, so wall misses those that wait off a carrier",
                     has_hotspot_backend() ? "on this JDK the agent" : "the portable back end");
        return;
    }
    known_layout = layout;
    if (atomic_exchange(&wanted_interval, interval) != interval)
        doorbell_ring();
}

void unmounted_stop(void) {
    wanted_interval = 0;
}

static struct subject subject_of(const struct watch *watch, const struct follower *follower) {
    return (struct subject){UINT32_MAX - (uint32_t)(follower - watch->followers),
                            follower->generation};
}

static uint16_t *index_slot(struct watch *watch, uint64_t id) {
    size_t at = hash_word(id) % INDEX_SIZE;
    while (watch->index[at] && watch->followers[watch->index[at] - 1].id != id)
        at = (at + 1) % INDEX_SIZE;
    return &watch->index[at];
}

static struct follower *find_follower(struct watch *watch, const struct listed_thread *thread) {
    uint16_t number = thread->weight == 1 ? *index_slot(watch, thread->id) : 0;
    return number ? &watch->followers[number - 1] : NULL;
}

static struct follower *add_follower(struct watch *watch, const struct listed_thread *thread) {
    while (watch->next_vacant < MOST_FOLLOWED && watch->followers[watch->next_vacant].id)
        watch->next_vacant++;
    if (thread->weight > 1 || watch->next_vacant == MOST_FOLLOWED)
        return NULL;
    *index_slot(watch, thread->id) = (uint16_t)(watch->next_vacant + 1);
    watch->follower_end = (uint32_t)larger(watch->follower_end, watch->next_vacant + 1);
    struct follower *follower = &watch->followers[watch->next_vacant];
    *follower = (struct follower){.id = thread->id, .generation = follower->generation};
    return follower;
}

static void end_wait(const struct watch *watch, struct follower *follower) {
    if (follower->visits)
        windows_end(EVENT_WALL, subject_of(watch, follower));
    follower->visits = 0;
}

/* Gives up the followers whose threads are not in the listing. */
static void sweep_followers(struct watch *watch) {
    size_t end = watch->follower_end;
    if (end == 0)
        return;
    for (size_t i = 0; i < watch->listing.thread_count; i++) {
        struct follower *follower = find_follower(watch, &watch->listing.threads[i]);
        if (follower)
            follower->listed_in = watch->visit.number;
    }
    memset(watch->index, 0, sizeof watch->index);
    watch->next_vacant = watch->follower_end = 0;
    for (size_t i = 0; i < end; i++) {
        struct follower *follower = &watch->followers[i];
        if (follower->id && follower->listed_in == watch->visit.number) {
            *index_slot(watch, follower->id) = (uint16_t)(i + 1);
            watch->follower_end = (uint32_t)i + 1;
        } else if (follower->id) {
            end_wait(watch, follower);
            follower->id = 0;
        }
    }
}

/* The collector changes the words of frames too. The window then tells by the stack. */
static bool may_be_same_wait(const struct watch *watch, const struct follower *follower,
                             const struct frozen_marks *marks) {
    const struct frozen_marks *last = &follower->marks;
    bool may_have_moved = marks->collections != last->collections ||
                          watch->listing.heap.layout->references != REFERENCES_PLAIN;
    return follower->visits > 0 &&
           (marks->whole == last->whole || (may_have_moved && marks->latest_time <= last->time));
}

static void record(struct watch *watch, const struct listed_thread *thread,
                   struct follower *follower, const struct frozen_marks *marks,
                   struct frozen_thread *read) {
    struct sample *sample = &read->sample;
    sample->time = marks->time;
    sample->weight = (uint64_t)watch->visit.time * thread->weight;
    sample->row_flags = thread->weight > 1 ? ROW_JOINED : 0;
    if (follower) {
        sample->is_same_wait = may_be_same_wait(watch, follower, marks);
        follower->visits = sample->is_same_wait ? follower->visits + 1 : 1;
        follower->generation++;
        follower->marks = *marks;
        sample->subject = subject_of(watch, follower);
    }
    windows_record(&read->observation);
}

/* Counts a known wait again, if the marks show that it goes on. */
static bool extend(struct watch *watch, struct follower *follower, const struct frozen_marks *marks,
                   bool is_glance) {
    if (!follower || follower->visits == 0 || marks->state != follower->marks.state ||
        marks->top != follower->marks.top ||
        (!is_glance && marks->whole != follower->marks.whole) ||
        !windows_extend(EVENT_WALL, subject_of(watch, follower), 0))
        return false;
    windows_extend(EVENT_WALL, subject_of(watch, follower), watch->visit.time);
    follower->visits++;
    if (!is_glance)
        follower->marks = *marks;
    return true;
}

static enum frozen_result try_to_count(struct watch *watch, const struct listed_thread *thread,
                                       struct follower *follower, struct frozen_marks *marks) {
    const struct listing *listing = &watch->listing;
    bool may_glance = follower && follower->visits >= VISITS_PER_FULL_LOOK &&
                      (follower->visits + thread->id) % VISITS_PER_FULL_LOOK != 0;
    if (may_glance && frozen_mark(listing, thread, true, marks) == FROZEN_READ &&
        extend(watch, follower, marks, true))
        return FROZEN_READ;
    enum frozen_result result = frozen_mark(listing, thread, false, marks);
    if (result != FROZEN_READ || extend(watch, follower, marks, false))
        return result;
    struct frozen_thread read;
    result = frozen_read(watch->reader, thread, marks, &read);
    if (result == FROZEN_READ)
        record(watch, thread, follower, marks, &read);
    return result;
}

/* False if it takes a new listing to go on. */
static bool count_thread(struct watch *watch, const struct listed_thread *thread,
                         struct follower *follower) {
    struct frozen_marks marks;
    enum frozen_result result = FROZEN_CHANGED;
    for (int i = 0; i < MOST_ATTEMPTS && result == FROZEN_CHANGED; i++)
        result = try_to_count(watch, thread, follower, &marks);
    if (result == FROZEN_MOVED && ++watch->visit.attempts < MOST_ATTEMPTS)
        return false;
    watch->visit.attempts = 0;
    if (follower) {
        follower->counted_in = watch->visit.number;
        if (result != FROZEN_READ)
            end_wait(watch, follower);
    }
    if (result != FROZEN_READ && marks.state != VIRTUAL_ELSEWHERE) {
        struct frozen_thread unread;
        frozen_describe_unread(thread, marks.state, &unread);
        record(watch, thread, NULL, &marks, &unread);
    }
    return true;
}

/* A visit that was interrupted goes on as far into the new listing as it had come in the old. */
static bool count_listed(struct watch *watch) {
    struct visit *visit = &watch->visit;
    for (size_t i = 0; i < watch->listing.thread_count; i++) {
        const struct listed_thread *thread = &watch->listing.threads[i];
        struct follower *follower = find_follower(watch, thread);
        if (follower ? follower->counted_in == visit->number : i < visit->done)
            continue;
        if (!count_thread(watch, thread, follower ? follower : add_follower(watch, thread))) {
            visit->done = larger(visit->done, i);
            return false;
        }
    }
    return true;
}

static void tell_of_listing(const struct listing *listing) {
    if (listing->lacks_root)
        notice_raise(MISSING, LOG_LEVEL_WARN,
                     "with -Djdk.trackAllThreads=false, wall misses the waits of virtual threads "
                     "that were not started by an executor");
    else
        notice_withdraw(MISSING);
    if (listing->is_subset)
        notice_raise(SUBSET, LOG_LEVEL_INFO,
                     "there were too many virtual threads to follow each one, so wall counts a "
                     "weighted subset of the unmounted ones, whose waits have no lengths");
    else
        notice_withdraw(SUBSET);
}

/* False if the collector keeps it from being finished now. */
static bool pay_visit(struct watch *watch, int64_t now) {
    for (int i = 0; i < MOST_ATTEMPTS; i++) {
        if (!frozen_list(&watch->listing, watch->visit.number))
            continue;
        unmounted.listed_at = now;
        tell_of_listing(&watch->listing);
        sweep_followers(watch);
        if (count_listed(watch))
            return true;
    }
    return false;
}

static void give_up_visit(struct watch *watch) {
    notice_raise(MISSING, LOG_LEVEL_INFO,
                 "this collector's references could not be followed at times, and wall then missed "
                 "the virtual threads that waited off a carrier");
    watch->visit.time = unmounted.owed = 0;
}

/* Returns whether the visit is still to be finished. */
static bool work_on_visit(struct watch *watch, int64_t now) {
    struct heap_reader heap;
    if (!heap_begin(watch->listing.vm, &heap)) {
        unmounted.listed_at = now; /* a pause ends by itself */
        return true;
    }
    int64_t start = clock_now(CLOCK_THREAD_CPUTIME_ID);
    if (pay_visit(watch, now))
        watch->visit.time = 0;
    else if (now - unmounted.listed_at > PATIENCE)
        give_up_visit(watch);
    unmounted.credit -= clock_now(CLOCK_THREAD_CPUTIME_ID) - start;
    bool follows_none = watch->listing.is_subset && watch->follower_end == 0;
    unmounted.period = unmounted.interval * (follows_none ? INTERVALS_PER_SLOW_PERIOD : 1);
    return watch->visit.time != 0;
}

static void close_watch(void) {
    struct watch *watch = unmounted.watch;
    if (!watch)
        return;
    for (size_t i = 0; i < MOST_FOLLOWED; i++)
        end_wait(watch, &watch->followers[i]);
    frozen_reader_free(watch->reader);
    free(watch);
    unmounted.watch = NULL;
    notice_withdraw(SUBSET);
    notice_withdraw(SLOWED);
}

static void open_watch(int64_t now) {
    struct watch *watch = calloc(1, sizeof *watch);
    if (watch) {
        watch->listing.vm = backend_hotspot_vm;
        watch->listing.layout = known_layout;
        watch->reader = frozen_reader_new(&watch->listing);
    }
    if (!watch || !watch->reader) {
        notice_raise(MISSING, LOG_LEVEL_WARN,
                     "out of memory, so wall misses virtual threads that wait off a carrier");
        free(watch);
        return;
    }
    unmounted.watch = watch;
    unmounted.credit = MOST_CREDIT;
    unmounted.listed_at = now;
}

static int64_t next_visit(void) {
    return unmounted.period_start +
           (int64_t)(hash_word(unmounted.period_start) % (uint64_t)unmounted.period);
}

static void pass_periods(int64_t now) {
    int64_t time = ((now - unmounted.period_start) / unmounted.period + 1) * unmounted.period;
    unmounted.period_start += time;
    unmounted.owed += time;
    int64_t earned = time / unmounted.interval * sooner(ALLOWANCE, unmounted.interval / 4);
    unmounted.credit = sooner(unmounted.credit + earned, MOST_CREDIT);
}

static void begin_visit(struct watch *watch) {
    if (unmounted.credit < 0) {
        notice_raise(SLOWED, LOG_LEVEL_INFO,
                     "to bound its cost, wall looked at unmounted virtual threads less often than "
                     "was asked, and weighed them for that");
        notice_withdraw(SLOWED);
        return;
    }
    watch->visit = (struct visit){.number = watch->visit.number + 1, .time = unmounted.owed};
    int64_t subsets = sooner(later(unmounted.owed / unmounted.interval, 1), MOST_SUBSETS);
    watch->listing.subset_size = (uint32_t)subsets * SUBSET_SIZE;
    unmounted.owed = 0;
}

int64_t unmounted_tick(int64_t now) {
    int64_t interval = has_hotspot_backend() ? wanted_interval : 0;
    if (interval != unmounted.interval) {
        unmounted.interval = unmounted.period = interval;
        unmounted.period_start = now;
    }
    if (!interval) {
        close_watch();
        unmounted.owed = 0;
        return INT64_MAX;
    }
    if (!unmounted.watch) {
        /* If there are any, they came about halfway since the last look. */
        unmounted.period_start += (now - unmounted.period_start) / 2;
        if (containers_are_in_use(backend_hotspot_vm, known_layout))
            open_watch(now);
    }
    struct watch *watch = unmounted.watch;
    if (!watch) {
        unmounted.period_start = now;
        return later(interval, SHORTEST_LOOKOUT);
    }
    if (now >= next_visit() && watch->visit.time == 0) {
        pass_periods(now);
        begin_visit(watch);
    }
    if (watch->visit.time != 0 && capture_state.depth > 0 && work_on_visit(watch, now))
        return RETRY_AFTER;
    return watch->visit.time != 0 ? interval : next_visit() - clock_now(CLOCK_MONOTONIC);
}

size_t unmounted_memory(void) {
    const struct watch *watch = unmounted.watch;
    return watch ? sizeof *watch + frozen_reader_memory(watch->reader) : 0;
}
