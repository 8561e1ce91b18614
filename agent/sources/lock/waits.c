#include "agent/sources/lock/waits.h"

#include "agent/base/budget.h"
#include "agent/capture/java_sample.h"
#include "agent/profile/window.h"
#include "agent/sources/lock/blame.h"
#include "agent/sources/source.h"
#include "support/clock.h"

enum {
    TICKET_LIMIT = 1 << 14,
    LAST_RESORT = TICKET_LIMIT + 1, /* the drain thread's own ticket */
    EARLY_WALK_BURST = 500,
    MOST_UNCOUNTED = 1024,

    /* A token has these bits, below the ticket's number and generation, or else the time when the
     * wait began. */
    TOKEN_IS_SET = 1,
    TOKEN_HAS_TICKET = 2,
    TOKEN_BITS = 2,
    NUMBER_BITS = 16,
};

#define EARLY_WALK_SPACING (2 * MILLISECOND)

/* A wait whose stack has been sent ahead, or one that has ended and is yet to be blamed. The drain
 * thread frees it. */
struct ticket {
    uint32_t generation;
    uint32_t lock;
    pid_t tid; /* 0 for a virtual thread */
    int64_t start;
    int64_t counted_until;
    uint64_t weight;     /* if it came with one */
    _Atomic int64_t end; /* while the thread waits, the negative of its token */
};

enum {
    TICKET_BYTES = sizeof(struct ticket) + 2 * sizeof(uint32_t)
};

static struct ticket tickets[LAST_RESORT + 1];
static atomic_uint links[TICKET_LIMIT + 1];
static struct index_pool pool = {.links = links, .limit = TICKET_LIMIT};
static _Atomic int64_t threshold;
static _Atomic int64_t all_ended_at;
static _Alignas(CACHE_LINE) _Atomic int64_t ration_used_until;

/* The drain thread's: the tickets whose stacks have arrived. */
static uint32_t open_tickets[LAST_RESORT];
static size_t open_count;
static size_t uncounted; /* how many of them came after their end */

void waits_set_threshold(int64_t wanted) {
    threshold = wanted;
}

static bool may_walk_early(int64_t now) {
    int64_t used_until = ration_used_until;
    if (used_until > now)
        return false;
    int64_t oldest = now - EARLY_WALK_BURST * EARLY_WALK_SPACING;
    int64_t next = (used_until > oldest ? used_until : oldest) + EARLY_WALK_SPACING;
    return atomic_compare_exchange_strong(&ration_used_until, &used_until, next);
}

static bool take_sample(jvmtiEnv *jvmti, JNIEnv *jni, struct sample sample, jobject lock) {
    jclass class = (*jni)->GetObjectClass(jni, lock);
    bool is_taken = java_sample_take(jvmti, jni, sample, class);
    (*jni)->DeleteLocalRef(jni, class);
    return is_taken;
}

/* Returns `token` with a ticket, or 0. */
static wait_token send_stack_ahead(jvmtiEnv *jvmti, JNIEnv *jni, jobject lock, uint32_t lock_id,
                                   int64_t now) {
    uint32_t number = budget_take_index(&pool, TICKET_BYTES + OPEN_ROW_COST);
    if (!number)
        return 0;
    struct ticket *ticket = &tickets[number];
    ticket->counted_until = now;
    wait_token token = TOKEN_IS_SET | TOKEN_HAS_TICKET |
                       ((wait_token)ticket->generation << NUMBER_BITS | number) << TOKEN_BITS;
    ticket->end = -(int64_t)token;
    struct sample sample = {
        .time = now, .event = EVENT_LOCK, .subject = {number, ticket->generation}, .lock = lock_id};
    if (take_sample(jvmti, jni, sample, lock))
        return token;
    index_pool_return(&pool, number);
    return 0;
}

wait_token waits_begin(jvmtiEnv *jvmti, JNIEnv *jni, jobject lock, uint32_t lock_id) {
    int64_t now = clock_now(CLOCK_MONOTONIC);
    wait_token with_ticket =
        may_walk_early(now) ? send_stack_ahead(jvmti, jni, lock, lock_id, now) : 0;
    return with_ticket ? with_ticket : TOKEN_IS_SET | (wait_token)now << TOKEN_BITS;
}

static struct ticket *ticket_of(wait_token token) {
    return &tickets[(token >> TOKEN_BITS) % (1 << NUMBER_BITS)];
}

bool waits_is_open(wait_token token) {
    return token & TOKEN_HAS_TICKET ? ticket_of(token)->end == -(int64_t)token
                                    : (int64_t)(token >> TOKEN_BITS) > all_ended_at;
}

void waits_end_all(void) {
    int64_t now = clock_now(CLOCK_MONOTONIC);
    all_ended_at = now;
    for (uint32_t number = pool.highest; number > 0; number--) {
        int64_t end = tickets[number].end;
        if (end < 0)
            atomic_compare_exchange_strong(&tickets[number].end, &end, now);
    }
}

void waits_end(jvmtiEnv *jvmti, JNIEnv *jni, wait_token token, jobject lock, uint32_t lock_id) {
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (token & TOKEN_HAS_TICKET) {
        atomic_compare_exchange_strong(&ticket_of(token)->end, &(int64_t){-(int64_t)token}, now);
        return;
    }
    int64_t waited = now - (int64_t)(token >> TOKEN_BITS);
    int64_t weight = waited > threshold ? waited : threshold;
    struct sample sample = {.time = now - waited,
                            .duration = waited,
                            .weight = weight,
                            .event = EVENT_LOCK,
                            .lock = lock_id};
    if (lock && waits_is_open(token) && waited > 0 &&
        java_sample_chance() * (double)weight < (double)waited)
        take_sample(jvmti, jni, sample, lock);
}

/* Its row stays open until its holder is known. */
static struct subject ticket_for_ended(const struct sample *sample) {
    uint32_t number = budget_take_index(&pool, TICKET_BYTES + OPEN_ROW_COST);
    number = number ? number : LAST_RESORT;
    tickets[number].counted_until = sample->time;
    tickets[number].end = sample->time + sample->duration;
    uncounted++;
    return (struct subject){number, tickets[number].generation};
}

struct subject waits_record_sampled(const struct observation *observation) {
    struct observation trimmed = java_sample_without_stubs(observation);
    struct sample sample = *observation->sample;
    if (!sample.subject.number)
        sample.subject = ticket_for_ended(&sample);
    trimmed.sample = &sample;
    windows_record(&trimmed);

    struct ticket *ticket = &tickets[sample.subject.number];
    ticket->lock = sample.lock;
    ticket->tid = observation->stack.virtual_thread ? 0 : sample.tid;
    ticket->start = sample.time;
    ticket->weight = sample.weight;
    open_tickets[open_count++] = sample.subject.number;
    if (uncounted >= MOST_UNCOUNTED || sample.subject.number == LAST_RESORT)
        waits_count(clock_now(CLOCK_MONOTONIC));
    return sample.subject;
}

void waits_record(const struct observation *observation) {
    waits_record_sampled(observation);
}

bool waits_prolong(struct subject subject, int64_t until, int64_t time) {
    struct ticket *ticket = &tickets[subject.number];
    if (ticket->generation != subject.generation)
        return false;
    ticket->end = later(until, ticket->end);
    ticket->weight += time;
    windows_extend(EVENT_LOCK, subject, time);
    return true;
}

static void count(uint32_t number, int64_t now) {
    struct ticket *ticket = &tickets[number];
    int64_t end = ticket->end;
    struct waited waited = {.subject = {number, ticket->generation},
                            .lock = ticket->lock,
                            .tid = ticket->tid,
                            .start = ticket->start,
                            .from = ticket->counted_until,
                            .until = end > 0 ? end : now,
                            .weight = ticket->weight};
    if (!waited.weight && waited.until > waited.from) {
        waited.weight = waited.until - waited.from;
        windows_extend(EVENT_LOCK, waited.subject, (int64_t)waited.weight);
    }
    if (waited.weight)
        blame_share_out(&waited);
    ticket->counted_until = later(waited.from, waited.until);
}

static bool close_if_counted(uint32_t number) {
    struct ticket *ticket = &tickets[number];
    int64_t end = ticket->end;
    if (end < 0 || end > ticket->counted_until)
        return false;
    windows_end(EVENT_LOCK, (struct subject){number, ticket->generation++});
    if (number != LAST_RESORT)
        index_pool_return(&pool, number);
    return true;
}

void waits_count(int64_t now) {
    blame_begin(open_count);
    for (size_t i = 0; i < open_count; i++)
        count(open_tickets[i], now);
    blame_end(now);
    for (size_t i = open_count; i > 0; i--) {
        if (close_if_counted(open_tickets[i - 1]))
            open_tickets[i - 1] = open_tickets[--open_count];
    }
    uncounted = 0;
}

size_t waits_memory(void) {
    return (size_t)pool.highest * TICKET_BYTES;
}
