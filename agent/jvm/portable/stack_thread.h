/* The thread `sampler stacks`, which serves the requests for Java frames. It is the agent's only
 * thread that waits for the JVM, and none waits for it without a limit. Not signal-safe. */
#pragma once

#include "agent/jvm/portable/jvmti_stacks.h"

/* Once, on a thread of the live JVM. Takes `stacks` for good if it succeeds. */
bool stack_thread_start(JNIEnv *jni, struct jvmti_stacks *stacks, struct error *error);

/* The back end's keep_reference(). */
jthread stack_thread_keep_reference(struct thread *thread, jthread reference);

/* The rest is for the drain thread. */

/* NULL if out of memory. One that has not been used is given back by clearing `is_open`. */
struct channel *stack_thread_open_channel(bool is_small);

/* False if the request has not been dealt with in time. */
bool stack_thread_await(struct channel *channel, uint32_t number, int64_t sent_at);
