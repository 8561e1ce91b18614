/* Turns jmethodIDs into frames. A namer is for one attached thread at a time, and takes no lock, so
 * a thread that the JVM suspends holds up no other. Not signal-safe. */
#pragma once

#include "agent/jvm/portable/java_stack.h"

struct namer;

/* Owns frames, which never change. A namer starts another when its own is full. */
struct catalog;

/* Frame ids are `first_id` plus multiples of `id_step`. NULL if out of memory. */
struct namer *namer_new(jvmtiEnv *jvmti, uint32_t first_id, uint32_t id_step);

/* For a namer that has not been used. */
void namer_free(struct namer *namer);

/* Fills `frames`, with NULL for a method that has been unloaded. Returns a reference to the catalog
 * that owns them, or NULL if out of memory. */
struct catalog *namer_name(struct namer *namer, JNIEnv *jni, struct raw_stack stack,
                           bool wants_lines, const struct frame **frames);

/* These two are for any thread. */
size_t namer_memory(const struct namer *namer);
void catalog_release(struct catalog *catalog);
