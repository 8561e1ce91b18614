#include "agent/base/own_thread.h"

_Atomic pid_t own_thread_ids[OWN_THREAD_LIMIT];

bool own_thread_is(pid_t tid) {
    for (size_t i = 0; i < OWN_THREAD_LIMIT; i++) {
        if (own_thread_ids[i] == tid)
            return true;
    }
    return false;
}
