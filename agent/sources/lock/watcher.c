/* While waits keep coming, it looks at random moments: a wait often begins just as the lock changes
 * hands, so those moments would be unfair. A wait after a quiet time wakes it, as a rare short wait
 * would otherwise never be seen. */
#include "agent/sources/lock/watcher.h"

#include "agent/base/notices.h"
#include "agent/jvm/attached_thread.h"
#include "agent/jvm/jvm.h"
#include "agent/sources/lock/blame.h"
#include "agent/sources/lock/deadlock.h"
#include "agent/sources/lock/holders.h"
#include "agent/sources/lock/long_waits.h"
#include "agent/sources/lock/unmounted_waits.h"
#include "support/hash.h"

#define PERIOD (10 * MILLISECOND)
#define LONGEST_PERIOD (100 * MILLISECOND)
#define QUIET_TIME (100 * MILLISECOND)
#define PROMPT_REPLY (150 * MICROSECOND)
#define PATIENCE (250 * MILLISECOND)
#define FORK_PAUSE (10 * SECOND)
#define IDLE_WAIT (3600 * SECOND)
/* Each signal, and each bit of its own CPU time, is paid for with rest. It may run into debt. */
#define REST_PER_SIGNAL (4 * MILLISECOND)
#define MOST_DEBT (250 * MILLISECOND)

enum {
    REST_PER_WORK = 100,
    MOST_ATTEMPTS = 3,
    /* A lock that stays with one thread is looked at again after this part of that time. */
    TENURE_PER_PAUSE = 16,
    KNOWN_LOCKS = 256,
    LOCAL_REFERENCES = 16,
};

struct known_lock {
    uint32_t id;
    unsigned misses; /* in a row */
    uint64_t holder;
    int64_t held_since;
    int64_t due;
};

struct watch {
    JNIEnv *jni;
    int64_t rested_at;
    int64_t cpu_time;
    int64_t last_news;
    int64_t stirred_at; /* when the last quiet time ended */
    int64_t next_look, next_report;
    struct known_lock locks[KNOWN_LOCKS];
};

static struct {
    atomic_uint current; /* counts starts and stops, so it is odd while on */
    bool has_thread;
} watcher;

static struct known_lock *recall(struct watch *watch, uint32_t id) {
    struct known_lock *known = &watch->locks[id / 2 % KNOWN_LOCKS];
    if (known->id != id)
        *known = (struct known_lock){.id = id};
    return known;
}

static void pay(struct watch *watch, int64_t now, int64_t rest) {
    watch->rested_at = later(watch->rested_at, now) + rest;
}

/* NULL if all are in use, or that lock's holder is being asked. */
static struct holder_question *question_for(uint32_t lock) {
    struct holder_question *vacant = NULL;
    for (size_t i = 0; i < HOLDER_QUESTIONS_EACH; i++) {
        if (holder_questions[i].tid == HOLDER_NOT_ASKED)
            vacant = &holder_questions[i];
        else if (holder_questions[i].lock == lock)
            return NULL;
    }
    return vacant;
}

/* Returns whether a thread was signalled. */
static bool look_at(struct watch *watch, const struct waiter *waiter,
                    struct holder_question *question, int64_t now) {
    struct known_lock *known = recall(watch, waiter->lock_id);
    struct holder holder;
    bool is_held = holders_find(watch->jni, waiter, &holder);
    uint64_t name = is_held ? holders_name_holder(&holder) : 0;
    if (name != known->holder || now - known->due > LONGEST_PERIOD)
        known->held_since = now;
    known->holder = name;
    known->due = now + 1 + sooner((now - known->held_since) / TENURE_PER_PAUSE, LONGEST_PERIOD);
    if (is_held)
        pay(watch, now, REST_PER_SIGNAL);
    if (is_held && holder.thread)
        holders_ask(question, known->id, &holder);
    else if (!is_held || !unmounted_waits_want_holder(known->id, &holder))
        blame_note_no_holder(known->id, clock_now(CLOCK_MONOTONIC));
    return is_held && holder.thread;
}

struct findings {
    bool has_asked;
    int64_t due; /* the soonest of any lock; INT64_MAX if nobody waits */
};

/* From a random place on, so that a lock with many waiters is the likelier to get its turn. */
static struct findings look(struct watch *watch, int64_t now, bool is_retry) {
    JNIEnv *jni = watch->jni;
    struct findings findings = {.due = INT64_MAX};
    uint32_t count = waiters_highest();
    uint64_t first = hash_word(now) / 2;
    for (uint32_t i = 0, looks = 0; i < count && looks < HOLDER_QUESTIONS_EACH; i++) {
        uint32_t place = (first + i) % count + 1, lock = waiters_lock_at(place);
        const struct known_lock *known = lock ? recall(watch, lock) : NULL;
        if (!known)
            continue;
        findings.due = sooner(findings.due, known->due);
        struct holder_question *question = NULL;
        if (known->due > now || (is_retry && !known->misses) || !(question = question_for(lock)))
            continue;
        struct waiter waiter;
        if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
            jvm_failed(jni);
            break;
        }
        if (waiters_read(jni, place, &waiter) && waiter.lock_id == lock)
            findings.has_asked |= look_at(watch, &waiter, question, now);
        (*jni)->PopLocalFrame(jni, NULL);
        looks++;
    }
    return findings;
}

/* A lock that is held for microseconds has often been let go when the signal comes. Returns whether
 * one is worth another try at once. */
static bool take_replies(struct watch *watch, int64_t now) {
    bool wants_retry = false;
    for (size_t i = 0; i < HOLDER_QUESTIONS_EACH; i++) {
        struct holder_question *question = &holder_questions[i];
        pid_t reply = holders_take_reply(question, now - question->time > PATIENCE);
        if (reply >= HOLDER_ANSWERING)
            continue;
        struct known_lock *known = recall(watch, question->lock);
        if (reply == HOLDER_FORKING)
            known->due = now + FORK_PAUSE;
        if (reply == HOLDER_LET_GO && ++known->misses < MOST_ATTEMPTS &&
            now - question->time < PERIOD / 4) {
            known->due = known->held_since = now;
            wants_retry = true;
            continue;
        }
        if (reply == HOLDER_LET_GO)
            blame_note_no_holder(question->lock, question->time);
        known->misses = 0;
    }
    return wants_retry;
}

/* Between half and one and a half times as long. */
static int64_t roughly(int64_t time, int64_t now) {
    return time / 2 + (int64_t)(hash_word(now) % (uint64_t)time);
}

static void look_at_locks(struct watch *watch, int64_t now) {
    take_replies(watch, holders_are_wanted ? now : INT64_MAX / 2);
    if (!holders_are_wanted) {
        watch->next_look = now + sooner(PROMPT_REPLY + now - watch->stirred_at, LONGEST_PERIOD);
        return;
    }
    struct findings findings = look(watch, now, false);
    for (bool has_asked = findings.has_asked; has_asked;) {
        waiters_sleep(clock_now(CLOCK_MONOTONIC) + PROMPT_REPLY, false);
        now = clock_now(CLOCK_MONOTONIC);
        has_asked = take_replies(watch, now) && look(watch, now, true).has_asked;
    }
    int64_t pause = roughly(sooner(PROMPT_REPLY + now - watch->stirred_at, PERIOD), now);
    bool is_quiet = now - watch->last_news > QUIET_TIME;
    watch->next_look = later(now + pause, is_quiet ? findings.due : 0);
    if (findings.due == INT64_MAX && !is_quiet)
        watch->next_look = now + roughly(PERIOD, now);
    if (holder_questions_open)
        watch->next_look = sooner(watch->next_look, now + PATIENCE);
}

static void run_round(struct watch *watch, bool has_news) {
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (has_news) {
        if (now - watch->last_news > QUIET_TIME)
            watch->next_look = watch->stirred_at = now;
        watch->last_news = now;
        watch->next_report = sooner(watch->next_report, now + DEADLOCK_PERIOD);
    }
    if (now >= watch->next_look)
        look_at_locks(watch, now);
    if (now >= watch->next_report)
        watch->next_report = long_waits_report(watch->jni, now) ? now + DEADLOCK_PERIOD : INT64_MAX;

    int64_t cpu_time = clock_now(CLOCK_THREAD_CPUTIME_ID);
    pay(watch, now, REST_PER_WORK * (cpu_time - watch->cpu_time));
    watch->cpu_time = cpu_time;
    watch->rested_at = sooner(watch->rested_at, now + MOST_DEBT + SECOND);
    int64_t until = sooner(sooner(watch->next_look, watch->next_report), now + IDLE_WAIT);
    if (watch->rested_at - now > MOST_DEBT)
        waiters_sleep(watch->rested_at - MOST_DEBT + roughly(PERIOD, now), false);
    else
        waiters_sleep(until, now - watch->last_news > QUIET_TIME);
}

static void watch_locks(JNIEnv *jni, unsigned number) {
    static struct watch watch;
    long_waits_begin(jni);
    watch = (struct watch){.jni = jni, .cpu_time = clock_now(CLOCK_THREAD_CPUTIME_ID)};
    /* A stop rings too, so the news are taken first. */
    for (bool has_news = true; watcher.current == number; has_news = waiters_take_news())
        run_round(&watch, has_news);
    take_replies(&watch, INT64_MAX / 2);
    long_waits_end(jni);
}

static void run(JNIEnv *jni) {
    for (;;) {
        waiters_take_news();
        unsigned number = watcher.current;
        if (attached_threads_are_dismissed())
            return;
        if (number % 2)
            watch_locks(jni, number);
        else
            waiters_sleep(clock_now(CLOCK_MONOTONIC) + IDLE_WAIT, true);
    }
}

static void on_refusal(void) {
    if (jvm_is_live())
        notice_raise("holder", LOG_LEVEL_WARN,
                     "the JVM takes no thread of the agent's, so holders and deadlocks are not "
                     "found");
}

static void switch_to(bool is_on) {
    unsigned current = watcher.current;
    if (current % 2 != is_on &&
        atomic_compare_exchange_strong(&watcher.current, &current, current + 1))
        waiters_ring();
}

bool watcher_start(JNIEnv *jni, struct error *error) {
    static struct attached_thread thread = {
        .name = "sampler locks", .run = run, .wake = waiters_ring, .on_refusal = on_refusal};
    watcher.has_thread = watcher.has_thread || attached_thread_start(&thread, jni, error);
    switch_to(watcher.has_thread);
    return watcher.has_thread;
}

void watcher_stop(void) {
    switch_to(false);
}
