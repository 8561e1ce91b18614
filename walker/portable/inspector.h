/* Takes Java stacks through JVMTI. For one attached thread at a time; not signal-safe. */
#pragma once

#include "walker/portable/java_stack.h"

struct inspector;

/* Frames get `kind` unless the JVM can tell theirs. NULL if out of memory. */
struct inspector *inspector_new(jvmtiEnv *jvmti, enum frame_kind kind);
void inspector_free(struct inspector *inspector);

/* Stops only that thread; NULL is the calling one. The stack is valid until the next call, and ends
 * with WALK_NO_JAVA_FRAMES if it could not be had. */
struct raw_stack inspector_take(struct inspector *inspector, jthread thread, uint32_t depth);

/* Takes many stacks at one moment, for which the JVM stops all its threads. Each is then fetched by
 * its place in `threads`, and is valid until the next call. */
void inspector_take_many(struct inspector *inspector, const jthread *threads, size_t count,
                         uint32_t depth);
struct raw_stack inspector_fetch(struct inspector *inspector, size_t index);
void inspector_forget_many(struct inspector *inspector);

/* The virtual thread that runs on `carrier`, or NULL. */
jthread inspector_mounted_thread(struct inspector *inspector, jthread carrier);
