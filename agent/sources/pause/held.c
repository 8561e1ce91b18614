/* To the kernel and to HotSpot's own thread states, a held thread is blocked like any other. What
 * sets it apart is the function of the JVM in which it waits. */
#include "agent/sources/pause/held.h"

#include "agent/sources/pause/pause.h"

#include <string.h>

enum {
    /* The C library and the JVM's locks lie between those functions and the kernel. */
    FRAMES_SEARCHED = 12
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

static bool means_held(const char *function, const struct observation *observation) {
    static const char *const stopped[] = {"SafepointSynchronize::block", "LinuxWaitBarrier::wait",
                                          NULL};
    static const char *const asking[] = {"VMThread::execute", "VMThread::wait_until_executed",
                                         NULL};
    /* Such as the heap's, which the thread that asked for a collection keeps to its end. */
    static const char *const locking[] = {"Mutex::lock", "Monitor::lock", NULL};
    if (starts_with_any(function, stopped))
        return true;
    if (starts_with_any(function, asking))
        return has_java_frames(&observation->stack);
    return starts_with_any(function, locking) && has_java_frames(&observation->stack) &&
           pause_was_under_way(observation->sample->time);
}

bool is_held_by_pause(const struct observation *observation) {
    static struct buffer name;
    const struct stack *stack = &observation->stack;
    for (uint32_t i = 0; i < smaller(stack->depth, FRAMES_SEARCHED); i++) {
        if (!stack->frames[i] || stack->frames[i]->kind != FRAME_NATIVE)
            break;
        buffer_truncate(&name, 0);
        modules_append_name(observation->modules, stack->frames[i]->native, &name);
        if (name.failed)
            buffer_free(&name);
        else if (name.size && means_held(name.data, observation))
            return true;
    }
    return false;
}
