#include "agent/jvm/portable/caller_history.h"

#include "support/hash.h"

static uint64_t hash_callers(struct raw_stack stack, bool lines_matter) {
    uint64_t hash = 0;
    for (uint32_t i = 1; i < stack.depth; i++) {
        hash = hash_word(hash ^ (uintptr_t)stack.frames[i].method);
        hash += lines_matter ? stack.frames[i].location : 0;
    }
    return hash;
}

bool caller_history_note(struct caller_history *history, pid_t tid, struct raw_stack stack,
                         bool lines_matter) {
    uint64_t key = hash_word(hash_word(tid) ^ (uintptr_t)stack.frames[0].method);
    uint64_t callers = hash_callers(stack, lines_matter);
    struct native_call *call = &history->calls[key % COUNT_OF(history->calls)];
    if (call->key != key)
        *call = (struct native_call){key, callers, 0};
    call->changes = (uint8_t)(call->changes << 1 | (callers != call->callers));
    call->callers = callers;
    /* Just after one change, the native frames may be the earlier call's. */
    return (call->changes & 1) || __builtin_popcount(call->changes) > 1;
}
