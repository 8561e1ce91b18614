#include "agent/sources/lock/waits.h"

#include "agent/base/budget.h"
#include "agent/capture/java_sample.h"
#include "agent/profile/window.h"
#include "agent/sources/source.h"
#include "support/clock.h"

enum {
    TICKET_LIMIT = 1 << 14,
    EARLY_WALK_BURST = 500,

    /* A token has these bits, below the ticket's number and generation, or else the time when the
     * wait began. */
    TOKEN_IS_SET = 1,
    TOKEN_IS_PARK = 2,
    TOKEN_HAS_TICKET = 4,
    TOKEN_BITS = 3,
    NUMBER_BITS = 16,
};

#define EARLY_WALK_SPACING (2 * MILLISECOND)

/* A wait whose stack has been sent ahead. The drain thread frees it. */
struct ticket {
    uint32_t generation;
    int64_t counted_until;
    _Atomic int64_t end; /* while the thread waits, the negative of its token */
};

enum {
    TICKET_BYTES = sizeof(struct ticket) + 2 * sizeof(uint32_t)
};

static struct ticket tickets[TICKET_LIMIT + 1];
static atomic_uint links[TICKET_LIMIT + 1];
static struct index_pool pool = {.links = links, .limit = TICKET_LIMIT};
static _Atomic int64_t threshold;
static _Atomic int64_t all_ended_at;
static _Alignas(CACHE_LINE) _Atomic int64_t ration_used_until;

/* The drain thread's: the tickets whose stacks have arrived. */
static uint32_t open_tickets[TICKET_LIMIT];
static size_t open_count;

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
static wait_token send_stack_ahead(jvmtiEnv *jvmti, JNIEnv *jni, jobject lock, wait_token token,
                                   int64_t now) {
    uint32_t number = budget_take_index(&pool, TICKET_BYTES + OPEN_ROW_COST);
    if (!number)
        return 0;
    struct ticket *ticket = &tickets[number];
    ticket->counted_until = now;
    token |= TOKEN_HAS_TICKET | ((wait_token)ticket->generation << NUMBER_BITS | number)
                                    << TOKEN_BITS;
    ticket->end = -(int64_t)token;
    struct sample sample = {
        .time = now, .event = EVENT_LOCK, .subject = {number, ticket->generation}};
    if (take_sample(jvmti, jni, sample, lock))
        return token;
    index_pool_return(&pool, number);
    return 0;
}

wait_token waits_begin(jvmtiEnv *jvmti, JNIEnv *jni, enum wait_kind kind, jobject lock) {
    int64_t now = clock_now(CLOCK_MONOTONIC);
    wait_token token = TOKEN_IS_SET | (kind == WAIT_PARK ? TOKEN_IS_PARK : 0);
    wait_token with_ticket =
        may_walk_early(now) ? send_stack_ahead(jvmti, jni, lock, token, now) : 0;
    return with_ticket ? with_ticket : token | (wait_token)now << TOKEN_BITS;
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

void waits_end(jvmtiEnv *jvmti, JNIEnv *jni, wait_token token, jobject lock) {
    int64_t now = clock_now(CLOCK_MONOTONIC);
    if (token & TOKEN_HAS_TICKET) {
        atomic_compare_exchange_strong(&ticket_of(token)->end, &(int64_t){-(int64_t)token}, now);
        return;
    }
    int64_t waited = now - (int64_t)(token >> TOKEN_BITS);
    int64_t weight = waited > threshold ? waited : threshold;
    struct sample sample = {
        .time = now - waited, .duration = waited, .weight = weight, .event = EVENT_LOCK};
    if (lock && waits_is_open(token) && waited > 0 &&
        java_sample_chance() * (double)weight < (double)waited)
        take_sample(jvmti, jni, sample, lock);
}

enum wait_kind waits_kind(wait_token token) {
    return token & TOKEN_IS_PARK ? WAIT_PARK : WAIT_MONITOR;
}

void waits_observe(const struct sample *sample) {
    if (sample->subject.number)
        open_tickets[open_count++] = sample->subject.number;
}

void waits_count(int64_t now) {
    for (size_t i = open_count; i > 0; i--) {
        uint32_t number = open_tickets[i - 1];
        struct ticket *ticket = &tickets[number];
        int64_t end = ticket->end;
        int64_t until = end > 0 ? end : now;
        struct subject subject = {number, ticket->generation};
        if (until > ticket->counted_until) {
            windows_extend(EVENT_LOCK, subject, until - ticket->counted_until);
            ticket->counted_until = until;
        }
        if (end > 0) {
            windows_end(EVENT_LOCK, subject);
            ticket->generation++;
            open_tickets[i - 1] = open_tickets[--open_count];
            index_pool_return(&pool, number);
        }
    }
}

size_t waits_memory(void) {
    return (size_t)pool.highest * TICKET_BYTES;
}
