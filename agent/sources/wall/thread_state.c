#include "agent/sources/wall/thread_state.h"

#include "agent/sources/wall/wall_answer.h"

#include <string.h>

static const struct {
    const char *class_name;
    const char *method_prefix; /* the JDKs have sleep, sleep0 and sleepNanos0 */
    const char *state;
} waits[] = {
    {"java/lang/Thread", "sleep", "[sleeping]"},
    {"java/lang/Object", "wait", "[waiting]"},
    {"jdk/internal/misc/Unsafe", "park", "[parked]"},
    {"sun/misc/Unsafe", "park", "[parked]"},
};

static const struct java_method *last_java_method(const struct stack *stack) {
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (stack->frames[i] && frame_is_java(stack->frames[i]))
            return stack->frames[i]->method;
    }
    return NULL;
}

const char *thread_state_refine(const char *state, const struct stack *stack) {
    if (!state || strcmp(state, STATE_RUNNING) == 0)
        return state;
    const struct java_method *method = last_java_method(stack);
    if (!method)
        return STATE_IN_SYSTEM_CALL;
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        if (strcmp(method->class_name, waits[i].class_name) == 0 &&
            strncmp(method->name, waits[i].method_prefix, strlen(waits[i].method_prefix)) == 0)
            return waits[i].state;
    }
    return state;
}
