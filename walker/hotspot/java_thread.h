/* What HotSpot knows of the calling thread, beside its stack. `thread` is its JavaThread, or 0.
 * Signal-safe. */
#pragma once

#include "walker/hotspot/layout.h"

/* On JDK 8, any other wait inside the JVM counts too. */
bool java_thread_awaits_monitor(const struct hotspot *vm, uintptr_t thread);

/* The id of what Thread.currentThread() would return. 0 if it cannot be read, as before JDK 21. */
uint64_t java_thread_current_id(const struct hotspot *vm, uintptr_t thread);

/* The platform thread's name in modified UTF-8, cut to fit. False if it cannot be read, as before
 * JDK 21. */
bool java_thread_name(const struct hotspot *vm, uintptr_t thread, char *name, size_t capacity);

/* An object that a thread has just allocated, and that thread's allocation buffer. */
struct allocation {
    size_t size;
    int64_t offset;        /* in the buffer; -1 if it is outside */
    size_t buffer_size;    /* 0 if the thread has none */
    uint64_t thread_total; /* all the bytes that the thread has allocated, with these */
};

/* Fills in all but `size`, for the object at that address. False if it cannot be read. */
bool java_thread_describe_allocation(const struct hotspot *vm, uintptr_t thread, uintptr_t object,
                                     struct allocation *allocation);
