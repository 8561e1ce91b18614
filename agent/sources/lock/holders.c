#include "agent/sources/lock/holders.h"

#include "agent/jvm/hotspot/backend.h"
#include "agent/jvm/virtual_threads.h"
#include "agent/sources/cpu/timers.h"
#include "agent/sources/lock/blockers.h"
#include "agent/sources/lock/monitors.h"
#include "support/clock.h"
#include "support/peek.h"
#include "walker/hotspot/vm_structs.h"

#include <unistd.h>

atomic_bool holders_are_wanted;

static struct {
    int32_t owner_offset;
    bool has_narrow_references;
    uintptr_t collections;
} heap;

bool holders_open(JNIEnv *jni) {
    if (!backend_in_use || strcmp(backend_in_use->name, "hotspot") != 0 || !monitors_open())
        return false;
    heap.has_narrow_references = backend_jvm_flag("UseCompressedOops");
    const struct vm_structs *structs = backend_hotspot_vm->structs;
    uintptr_t collected_heap = vm_address(structs, "Universe", "_collectedHeap");
    int32_t collections = vm_offset(structs, "CollectedHeap", "_total_collections");
    if (collected_heap && collections != ABSENT)
        heap.collections = peek64(collected_heap) + collections;
    struct blocker_offsets offsets;
    if (!blockers_find_offsets(jni, &offsets))
        return false;
    heap.owner_offset = offsets.owner;
    return true;
}

struct thread *holders_find_running(uint64_t java_id) {
    for (struct thread *thread = NULL; (thread = thread_after(thread));) {
        if (java_thread_current_id(backend_hotspot_vm, thread->vm_thread) == java_id)
            return thread;
    }
    return NULL;
}

struct witness holders_witness_of_lock(uintptr_t lock) {
    uintptr_t field = lock + heap.owner_offset;
    return (struct witness){field, heap.has_narrow_references ? peek32(field) : peek64(field),
                            heap.has_narrow_references, heap.collections,
                            heap.collections ? peek32(heap.collections) : 0};
}

static struct thread *platform_thread_of(JNIEnv *jni, jthread thread) {
    struct thread_description description;
    return backend_in_use->describe_thread(jni, thread, &description) ? thread_find(description.tid)
                                                                      : NULL;
}

static bool find_monitors_holder(uintptr_t monitor, struct holder *holder) {
    struct monitor_owner owner;
    if (!monitors_find_owner(monitor, &owner))
        return false;
    *holder = (struct holder){owner.thread, owner.java_id, .witness = owner.witness};
    if (!holder->thread && owner.is_anonymous)
        holder->anonymous_monitor = monitor;
    else if (!holder->thread)
        holder->thread = holders_find_running(owner.java_id);
    else if (virtual_threads_exist())
        holder->java_id = java_thread_current_id(backend_hotspot_vm, owner.thread->vm_thread);
    return true;
}

/* A local reference points to the object's address. The field is read between two looks by JNI,
 * which also bring it up to date with a collector that has moved the owner. */
static bool find_locks_holder(JNIEnv *jni, jobject lock, struct holder *holder) {
    jobject owner = blockers_owner_of(jni, lock);
    if (!owner)
        return false;
    *holder = (struct holder){.witness = holders_witness_of_lock(peek64((uintptr_t)lock)),
                              .witness_refers_to_it = true};
    if (!holder->witness.value || !(*jni)->IsSameObject(jni, owner, blockers_owner_of(jni, lock)) ||
        peek64((uintptr_t)lock) + heap.owner_offset != holder->witness.address)
        return false;
    holder->java_id = virtual_threads_exist() ? blockers_thread_id(jni, owner) : 0;
    holder->thread = platform_thread_of(jni, owner);
    if (!holder->thread && holder->java_id)
        holder->thread = holders_find_running(holder->java_id);
    return holder->thread || holder->java_id;
}

bool holders_find(JNIEnv *jni, const struct waiter *waiter, struct holder *holder) {
    return waiter->is_parked ? find_locks_holder(jni, waiter->lock, holder)
                             : find_monitors_holder(waiter->monitor, holder);
}

uint64_t holders_name_holder(const struct holder *holder) {
    return virtual_threads_exist() ? holder->java_id : (uint64_t)holder->thread->tid;
}

uint64_t holders_name_thread(JNIEnv *jni, jthread thread) {
    if (virtual_threads_exist())
        return blockers_thread_id(jni, thread);
    const struct thread *found = platform_thread_of(jni, thread);
    return found ? (uint64_t)found->tid : 0;
}

void holders_ask(struct holder_question *question, uint32_t lock, const struct holder *holder) {
    question->lock = lock;
    question->time = clock_now(CLOCK_MONOTONIC);
    question->java_id = holder->java_id;
    question->witness = holder->witness;
    pid_t tid = holder->thread->tid;
    holder_questions_open++;
    question->tid = tid ? tid : HOLDER_LET_GO;
    if (tid)
        timers_signal_thread(holder->thread, getpid());
}

pid_t holders_take_reply(struct holder_question *question, bool gives_up) {
    pid_t reply = question->tid;
    if (reply > 0 && gives_up &&
        atomic_compare_exchange_strong(&question->tid, &reply, HOLDER_LET_GO))
        reply = HOLDER_LET_GO;
    if (reply < HOLDER_ANSWERING) {
        question->tid = HOLDER_NOT_ASKED;
        holder_questions_open--;
    }
    return reply;
}
