/* Takes Java stacks through JVMTI. For one attached thread at a time; not signal-safe. */
#pragma once

#include "agent/jvm/portable/java_stack.h"

struct inspector;

/* What a JVM offers for this. */
struct inspector_means {
    jvmtiEnv *jvmti;
    enum frame_kind kind; /* of every frame, unless the JVM can tell */
    /* NULL where it has none. */
    jvmtiExtensionFunction extended_trace;
    jvmtiExtensionFunction extended_traces;
    jvmtiExtensionFunction virtual_thread_of;
};

struct inspector_means inspector_find_means(jvmtiEnv *jvmti, enum frame_kind kind);

/* These two are for any thread. NULL if out of memory. */
struct inspector *inspector_new(const struct inspector_means *means);
void inspector_free(struct inspector *inspector);

/* Stops only that thread; NULL is the calling one. The stack is valid until the next call, and ends
 * with WALK_NO_JAVA_FRAMES if it could not be had. */
struct raw_stack inspector_take(struct inspector *inspector, jthread thread, uint32_t depth);

/* Takes stacks at one moment. For more than one, the JVM stops all its threads. Each is then
 * fetched by its place in `threads`, and is valid until the next call. */
void inspector_take_many(struct inspector *inspector, const jthread *threads, size_t count,
                         uint32_t depth);
struct raw_stack inspector_fetch(struct inspector *inspector, size_t index);
void inspector_forget_many(struct inspector *inspector);

/* The virtual thread that runs on `carrier`, or NULL. */
jthread inspector_mounted_thread(struct inspector *inspector, jthread carrier);
