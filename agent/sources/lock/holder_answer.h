/* A thread's side of a holder's sample. It is asked because it was seen to hold a lock, and gives
 * its stack only if it still does. Signal-safe. */
#pragma once

#include "agent/threads/thread_table.h"

enum {
    HOLDER_QUESTIONS_EACH = 4, /* for the watcher, and for the drain thread */
    HOLDER_QUESTION_LIMIT = 2 * HOLDER_QUESTIONS_EACH,
};

/* A word of the JVM's that keeps its value for as long as the thread holds the lock. */
struct witness {
    uintptr_t address;
    uint64_t value;
    bool is_narrow; /* 32 bits */
    /* A word in the heap counts only while the collector's count of its runs stays the same. */
    uintptr_t collections_address; /* or 0 */
    uint32_t collections;
};

/* In place of the id of the thread that is asked. */
enum holder_reply {
    HOLDER_NOT_ASKED = 0,
    HOLDER_ANSWERING = -1,
    HOLDER_SAMPLED = -2,
    HOLDER_LET_GO = -3,
    HOLDER_FORKING = -4, /* sampled too, but each signal starts its fork over */
};

struct holder_question {
    _Atomic pid_t tid; /* written last */
    uint32_t lock;
    int64_t time;
    uint64_t java_id; /* of the thread that has to be running there, if that may be a virtual one */
    struct witness witness;
};

extern struct holder_question holder_questions[HOLDER_QUESTION_LIMIT];
extern atomic_uint holder_questions_open;

bool witness_stands(const struct witness *witness);

/* Answers the questions to the calling thread, and says whether there were any. */
bool holder_answer(struct thread *thread, void *ucontext);
