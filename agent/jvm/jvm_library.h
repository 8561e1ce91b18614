/* The shared library that the JVM is made of, whichever back end is in use. Not signal-safe, and
 * for one thread at a time. */
#pragma once

#include "walker/hotspot/vm_structs.h"

/* Some address in it. */
uintptr_t jvm_library_address(void);

/* A handle from dlopen(), which stays open; or NULL. */
void *jvm_library(void);

/* NULL unless it is HotSpot. */
const struct vm_structs *jvm_library_structs(void);

/* The address of HotSpot's CollectedHeap; 0 if there is none. */
uintptr_t jvm_library_heap(void);
