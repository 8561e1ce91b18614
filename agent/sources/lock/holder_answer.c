#include "agent/sources/lock/holder_answer.h"

#include "agent/capture/capture.h"
#include "agent/jvm/backend.h"
#include "agent/sources/source.h"
#include "arch/host_syscall.h"
#include "output/samples/sample_log.h"
#include "support/peek.h"

struct holder_question holder_questions[HOLDER_QUESTION_LIMIT];
HOT_DATA atomic_uint holder_questions_open;

bool witness_stands(const struct witness *witness) {
    uint64_t value = witness->is_narrow ? peek32(witness->address) : peek64(witness->address);
    return value == witness->value &&
           (!witness->collections_address ||
            peek32(witness->collections_address) == witness->collections);
}

/* Only the holder can let go, and it is here, so what this finds stays true during the walk. */
static bool still_holds(const struct thread *thread, const struct holder_question *question) {
    const struct backend *backend = backend_in_use;
    return witness_stands(&question->witness) &&
           (!question->java_id ||
            (backend->java_thread_id && backend->java_thread_id(thread) == question->java_id));
}

static enum thread_state state_of(const struct thread *thread, void *ucontext) {
    const struct backend *backend = backend_in_use;
    if (!host_was_waiting(ucontext))
        return THREAD_STATE_RUNNING;
    return backend->awaits_monitor && backend->awaits_monitor(thread) ? THREAD_STATE_BLOCKED
                                                                      : THREAD_STATE_IN_SYSTEM_CALL;
}

__attribute__((noinline)) static enum holder_reply
answer(struct thread *thread, const struct holder_question *question, void *ucontext) {
    /* With too little stack, not even a guarded read may be risked. */
    if (pacing_is_resting(&thread->pacing) || !stack_has_room(thread, ucontext) ||
        !still_holds(thread, question))
        return HOLDER_LET_GO;
    struct capture capture = {.thread = thread,
                              .sample = {.time = question->time,
                                         .event = EVENT_HOLDER,
                                         .state = state_of(thread, ucontext),
                                         .lock = question->lock},
                              .ucontext = ucontext};
    capture_sample(&capture);
    return host_is_about_to_fork(ucontext) ? HOLDER_FORKING : HOLDER_SAMPLED;
}

HOT_CODE bool holder_answer(struct thread *thread, void *ucontext) {
    if (LIKELY(!atomic_load_explicit(&holder_questions_open, memory_order_relaxed)))
        return false;
    bool was_asked = false;
    for (size_t i = 0; i < HOLDER_QUESTION_LIMIT; i++) {
        struct holder_question *question = &holder_questions[i];
        pid_t tid = thread->tid;
        if (tid && question->tid == tid &&
            atomic_compare_exchange_strong(&question->tid, &tid, HOLDER_ANSWERING)) {
            question->tid = answer(thread, question, ucontext);
            was_asked = true;
        }
    }
    return was_asked;
}
