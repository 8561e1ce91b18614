#include "agent/sources/lock/waiters.h"

#include "agent/base/budget.h"
#include "agent/jvm/jvm.h"
#include "agent/sources/lock/monitors.h"
#include "support/clock.h"
#include "support/hash.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PLACE_LIMIT = 1 << 12,
    /* A handle is a place and its generation, which is even, or else the wait's token. */
    PLACE_BITS = 16,
};

enum bell {
    QUIET,
    RUNG,
    LISTENED_FOR,
};

struct place {
    _Alignas(CACHE_LINE) _Atomic waiter_handle handle; /* 0 while nobody waits here */
    _Atomic wait_token token;
    atomic_uint lock_id;
    uint32_t generation;
    atomic_bool is_busy; /* whoever sets this may use `waiter` */
    /* Its references are weak, and stay until the place's next wait. */
    struct waiter waiter;
};

static struct place places[PLACE_LIMIT + 1];
static atomic_uint links[PLACE_LIMIT + 1];
static struct index_pool pool = {.links = links, .limit = PLACE_LIMIT};
static _Alignas(CACHE_LINE) atomic_int bell;

void waiters_identify_lock(jvmtiEnv *jvmti, struct waiter *waiter) {
    jint hash = 0;
    if (waiter->is_parked &&
        (*jvmti)->GetObjectHashCode(jvmti, waiter->lock, &hash) != JVMTI_ERROR_NONE)
        hash = 0;
    uint64_t identity = waiter->is_parked ? (uint32_t)hash : waiter->monitor;
    waiter->lock_id = identity ? (uint32_t)hash_word(identity) | 1 : 0;
}

void waiters_ring(void) {
    if (bell != RUNG && atomic_exchange(&bell, RUNG) == LISTENED_FOR)
        syscall(SYS_futex, &bell, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static jweak replace_reference(JNIEnv *jni, jweak old, jobject object) {
    if (old && (*jni)->IsSameObject(jni, old, object))
        return old;
    if (old)
        (*jni)->DeleteWeakGlobalRef(jni, old);
    jweak made = (*jni)->NewWeakGlobalRef(jni, object);
    if (!made)
        jvm_failed(jni);
    return made;
}

/* 0 if the list is full. A waiter never waits for the watcher, but takes another place. */
static uint32_t take_place(void) {
    uint32_t number = budget_take_index(&pool, sizeof *places);
    if (!number || !atomic_exchange(&places[number].is_busy, true))
        return number;
    uint32_t other = budget_take_index(&pool, sizeof *places);
    index_pool_return(&pool, number);
    if (!other || !atomic_exchange(&places[other].is_busy, true))
        return other;
    index_pool_return(&pool, other);
    return 0;
}

waiter_handle waiters_begin(jvmtiEnv *jvmti, JNIEnv *jni, struct waiter *waiter) {
    waiters_identify_lock(jvmti, waiter);
    wait_token token = waits_begin(jvmti, jni, waiter->lock, waiter->lock_id);
    uint32_t number = waiter->lock_id ? take_place() : 0;
    if (!number)
        return token;
    struct place *place = &places[number];
    struct waiter kept = *waiter;
    kept.thread = replace_reference(jni, place->waiter.thread, waiter->thread);
    kept.lock = replace_reference(jni, place->waiter.lock, waiter->lock);
    kept.since = clock_now(CLOCK_MONOTONIC);
    place->waiter = kept;
    place->token = token;
    place->lock_id = waiter->lock_id;
    waiter_handle handle = ((waiter_handle)++place->generation << PLACE_BITS | number) << 1;
    place->handle = handle;
    place->is_busy = false;
    waiters_ring();
    return handle;
}

static uint32_t number_of(waiter_handle handle) {
    return (handle >> 1) % (1 << PLACE_BITS);
}

static bool is_token(waiter_handle handle) {
    return handle & 1;
}

static bool vacate(waiter_handle handle) {
    uint32_t number = number_of(handle);
    if (!atomic_compare_exchange_strong(&places[number].handle, &handle, 0))
        return false;
    index_pool_return(&pool, number);
    return true;
}

void waiters_end(jvmtiEnv *jvmti, JNIEnv *jni, waiter_handle handle, jobject lock, bool is_parked) {
    if (is_token(handle)) {
        struct waiter unlisted = {.lock = lock, .is_parked = is_parked};
        unlisted.monitor = lock && !is_parked ? monitors_being_entered(jni, lock) : 0;
        if (lock)
            waiters_identify_lock(jvmti, &unlisted);
        waits_end(jvmti, jni, handle, lock, unlisted.lock_id);
        return;
    }
    wait_token token = places[number_of(handle)].token;
    uint32_t lock_id = places[number_of(handle)].lock_id;
    if (vacate(handle))
        waits_end(jvmti, jni, token, lock, lock_id);
}

bool waiters_is_open(waiter_handle handle) {
    return handle &&
           (is_token(handle) ? waits_is_open(handle) : places[number_of(handle)].handle == handle);
}

void waiters_end_all(void) {
    waits_end_all();
    for (uint32_t number = pool.highest; number > 0; number--) {
        waiter_handle handle = places[number].handle;
        if (handle)
            vacate(handle);
    }
}

uint32_t waiters_highest(void) {
    return pool.highest;
}

uint32_t waiters_lock_at(uint32_t place) {
    return places[place].handle ? places[place].lock_id : 0;
}

bool waiters_read(JNIEnv *jni, uint32_t number, struct waiter *waiter) {
    struct place *place = &places[number];
    if (!place->handle || atomic_exchange(&place->is_busy, true))
        return false;
    *waiter = place->waiter;
    waiter->thread = (*jni)->NewLocalRef(jni, waiter->thread);
    waiter->lock = (*jni)->NewLocalRef(jni, waiter->lock);
    bool is_waiting = place->handle != 0;
    place->is_busy = false;
    return is_waiting && waiter->thread && waiter->lock;
}

bool waiters_take_news(void) {
    return atomic_exchange(&bell, QUIET) == RUNG;
}

void waiters_sleep(int64_t until, bool wakes_for_news) {
    struct timespec end = to_timespec(until);
    struct kernel_time deadline = to_kernel_time(until);
    if (!wakes_for_news)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
    else if (atomic_compare_exchange_strong(&bell, &(int){QUIET}, LISTENED_FOR))
        syscall(SYS_futex, &bell, FUTEX_WAIT_BITSET_PRIVATE, LISTENED_FOR, &deadline, NULL,
                FUTEX_BITSET_MATCH_ANY);
}

size_t waiters_memory(void) {
    return pool.highest * sizeof *places;
}
