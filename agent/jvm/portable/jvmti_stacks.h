/* Takes Java stacks through JVMTI, and names them. Each `struct jvmti_stacks` is for one attached
 * thread at a time. Not signal-safe. */
#pragma once

#include "agent/jvm/portable/channel.h"

/* Once. Frames are of this kind, unless the JVM can tell. */
void jvmti_stacks_prepare(enum frame_kind kind);

/* These three are for any thread. NULL if out of memory; only an unused one may be freed. */
struct jvmti_stacks *jvmti_stacks_new(enum frame_source source);
void jvmti_stacks_free(struct jvmti_stacks *stacks);
size_t jvmti_stacks_memory(const struct jvmti_stacks *stacks);

/* Stops only that thread; NULL is the calling one. The stack is valid until the next call, and ends
 * with WALK_NO_JAVA_FRAMES if it could not be had. */
struct raw_stack jvmti_stacks_take(struct jvmti_stacks *stacks, jthread thread, uint32_t depth);

/* Takes stacks at one moment. For more than one, the JVM stops all its threads. Each is then
 * fetched by its place in `threads`, and is valid until the next call. */
void jvmti_stacks_take_many(struct jvmti_stacks *stacks, const jthread *threads, size_t count,
                            uint32_t depth);
struct raw_stack jvmti_stacks_fetch(struct jvmti_stacks *stacks, size_t index);
void jvmti_stacks_forget_many(struct jvmti_stacks *stacks);

/* The virtual thread that runs on `carrier`, or NULL. */
jthread jvmti_stacks_mounted_thread(jthread carrier);

/* `virtual_thread` is a name, or NULL. The reply is valid until the next one is made, and NULL if
 * memory has run out. */
struct stack_reply *jvmti_stacks_name(struct jvmti_stacks *stacks, JNIEnv *jni,
                                      struct raw_stack stack, bool wants_lines,
                                      const char *virtual_thread, size_t *size);

/* Says that the last reply will reach the reader, who then releases its catalog. */
void jvmti_stacks_delivered(struct jvmti_stacks *stacks);

/* The calling thread's own stack. */
const struct stack_reply *jvmti_stacks_reply_here(struct jvmti_stacks *stacks,
                                                  const struct trace_request *request,
                                                  size_t *size);
