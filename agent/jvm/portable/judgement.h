/* Turns a stack into an answer that says how far it can be trusted. For the asker thread alone.
 * `thread` is NULL if it has left, and the results are as those of answerer_make(). */
#pragma once

#include "agent/jvm/portable/answer.h"

/* For a stack that has just been taken from `thread`. */
struct answer *judge_later_stack(struct answerer *answerer, JNIEnv *jni,
                                 const struct question *question, jthread thread,
                                 struct raw_stack stack, size_t *size);

/* For a question that brings its frames. */
struct answer *judge_brought_stack(struct answerer *answerer, JNIEnv *jni,
                                   const struct question *question, jthread thread, size_t *size);
