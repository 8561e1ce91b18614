/* The back ends that leave Java frames to the JVM. A handler walks the native frames and sends a
 * request to the stack thread, which replies with named Java frames; the reader joins the two.
 * With an asynchronous walker, the request brings the frames, and only names are missing. */
#pragma once

#include "agent/jvm/backend.h"

struct vm_structs;

struct portable_setup {
    const struct vm_structs *structs; /* HotSpot's, or NULL */
    bool only_interprets;
    bool is_openj9;
    bool walks_async; /* async_walker_start() has succeeded */
};

/* Once, on a thread of the live JVM. NULL, with the reason, on failure. */
const struct backend *portable_start(const struct portable_setup *setup, JNIEnv *jni,
                                     struct error *error);

/* The back end's members for the drain thread. */
void *portable_reader_new(struct modules *modules);
void portable_reader_free(void *reader);
size_t portable_reader_memory(const void *reader);
uint32_t portable_read(void *reader, const void *bytes, size_t size, struct stack *stack);
