/* The thread that answers questions. It is the agent's only thread that waits for the JVM, and none
 * waits for it without a limit. Not signal-safe. */
#pragma once

#include "agent/jvm/portable/answer.h"

/* Once, on a thread of the live JVM. Takes `answerer` for good if it succeeds. */
bool asker_start(JavaVM *java_vm, JNIEnv *jni, struct answerer *answerer, struct error *error);

/* The rest is for the drain thread. */

/* NULL if there is no room. */
struct channel *asker_open_channel(void);

/* For one that has not been used. */
void asker_close_channel(struct channel *channel);

/* False if the question has not been dealt with in time. */
bool asker_await(struct channel *channel, uint32_t number, int64_t asked_at);
