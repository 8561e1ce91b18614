/* Makes answers out of raw stacks. For one attached thread at a time; not signal-safe. */
#pragma once

#include "agent/jvm/portable/exchange.h"
#include "agent/jvm/portable/inspector.h"

struct answerer;

/* NULL if out of memory. */
struct answerer *answerer_new(const struct inspector_means *means, enum frame_source source);

/* For one that has not been used. */
void answerer_free(struct answerer *answerer);

/* From any thread. */
size_t answerer_memory(const struct answerer *answerer);

struct inspector *answerer_inspector(struct answerer *answerer);

/* `virtual_thread` is a name, or NULL. The answer is valid until the next one is made, and NULL if
 * memory has run out. */
struct answer *answerer_make(struct answerer *answerer, JNIEnv *jni, struct raw_stack stack,
                             bool wants_lines, const char *virtual_thread, size_t *size);

/* Says that the last answer will reach the reader, who then releases its catalog. */
void answerer_delivered(struct answerer *answerer);

/* The calling thread's own stack. */
const struct answer *answerer_answer_here(struct answerer *answerer,
                                          const struct trace_request *request, size_t *size);
