/* To the kernel and to HotSpot's own thread states, a held thread is blocked like any other. What
 * sets it apart is the function of the JVM in which it waits. */
#include "agent/sources/pause/held.h"

#include "agent/sources/pause/pause.h"
#include "support/hash.h"

#include <string.h>

enum {
    /* The C library and the JVM's locks lie between those functions and the kernel. */
    FRAMES_SEARCHED = 12,
    KNOWN_ROLES = 512,
};

enum role {
    NO_ROLE,
    STOPPED,
    ASKING, /* for an operation of the VM thread */
    /* Such as the heap's, which the thread that asked for a collection keeps to its end. */
    LOCKING,
};

static bool starts_with_any(const char *name, const char *const *prefixes) {
    while (*prefixes && strncmp(name, *prefixes, strlen(*prefixes)) != 0)
        prefixes++;
    return *prefixes != NULL;
}

static bool has_java_frames(const struct stack *stack) {
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (stack->frames[i] && frame_is_java(stack->frames[i]))
            return true;
    }
    return false;
}

static enum role role_by_name(const char *function) {
    static const char *const stopped[] = {"SafepointSynchronize::block", "LinuxWaitBarrier::wait",
                                          NULL};
    static const char *const asking[] = {"VMThread::execute", "VMThread::wait_until_executed",
                                         NULL};
    static const char *const locking[] = {"Mutex::lock", "Monitor::lock", NULL};
    return starts_with_any(function, stopped)   ? STOPPED
           : starts_with_any(function, asking)  ? ASKING
           : starts_with_any(function, locking) ? LOCKING
                                                : NO_ROLE;
}

/* Threads wait in a few dozen places, and naming one takes a search of its library's symbols. */
static enum role role_of(struct modules *modules, struct native_address address) {
    static struct known_role {
        uint64_t key;
        enum role role;
    } known_roles[KNOWN_ROLES];
    uint64_t key = (uint64_t)address.module << 32 | address.offset;
    struct known_role *known = &known_roles[hash_word(key) % KNOWN_ROLES];
    if (known->key == key)
        return known->role;
    struct buffer name = {0};
    modules_append_name(modules, address, &name);
    enum role role = name.size && !name.failed ? role_by_name(name.data) : NO_ROLE;
    if (!name.failed)
        *known = (struct known_role){key, role};
    buffer_free(&name);
    return role;
}

bool is_held_by_pause(const struct observation *observation) {
    const struct stack *stack = &observation->stack;
    for (uint32_t i = 0; i < smaller(stack->depth, FRAMES_SEARCHED); i++) {
        if (!stack->frames[i] || stack->frames[i]->kind != FRAME_NATIVE)
            break;
        enum role role = role_of(observation->modules, stack->frames[i]->native);
        if (role == STOPPED || (role == ASKING && has_java_frames(stack)) ||
            (role == LOCKING && has_java_frames(stack) &&
             pause_was_under_way(observation->sample->time)))
            return true;
    }
    return false;
}
