#include "output/samples/thread_state.h"

#include <string.h>

static const char *const state_names[THREAD_STATE_COUNT] = {
    "",        "running", "in_system_call", "blocked",        "sleeping",
    "waiting", "parked",  "paused",         "waiting_for_cpu"};

const char *thread_state_name(enum thread_state state) {
    return state < THREAD_STATE_COUNT ? state_names[state] : "";
}

enum thread_state thread_state_named(const char *name, size_t size) {
    for (enum thread_state state = THREAD_STATE_RUNNING; state < THREAD_STATE_COUNT; state++)
        if (strlen(state_names[state]) == size && memcmp(state_names[state], name, size) == 0)
            return state;
    return THREAD_STATE_NONE;
}
