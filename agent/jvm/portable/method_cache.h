/* Turns jmethodIDs into frames. A cache is for one attached thread at a time, and takes no lock, so
 * a thread that the JVM suspends holds up no other. Not signal-safe. */
#pragma once

#include "agent/jvm/portable/java_stack.h"

struct method_cache;

/* Owns frames, which never change. A cache starts another when its own is full. */
struct catalog;

/* Once: asks the JVM for lines, source files and the bindings of native methods. */
void method_cache_prepare(void);

/* Frame ids are `first_id` plus multiples of `id_step`. NULL if out of memory. One that has not
 * been used can be given to free(). */
struct method_cache *method_cache_new(uint32_t first_id, uint32_t id_step);

/* Fills `frames`, with NULL for a method that has been unloaded. Returns a reference to the catalog
 * that owns them, or NULL if out of memory. */
struct catalog *method_cache_name(struct method_cache *cache, JNIEnv *jni, struct raw_stack stack,
                                  bool wants_lines, const struct frame **frames);

/* These two are for any thread. */
size_t method_cache_memory(const struct method_cache *cache);
void catalog_release(struct catalog *catalog);
