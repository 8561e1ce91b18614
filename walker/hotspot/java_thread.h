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

/* Whether the object just allocated is the thread's first since a collection, and a small part of
 * its allocation buffer. */
bool java_thread_is_first_allocation(const struct hotspot *vm, uintptr_t thread, size_t size);
