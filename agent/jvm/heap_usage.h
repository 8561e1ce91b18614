/* How much of the Java heap is in use. It only reads memory, so it needs no attached thread and
 * never waits for a pause. Not signal-safe, and for one thread at a time. */
#pragma once

#include <stdint.h>

/* In bytes, once the JVM is live. -1 if it does not tell. */
int64_t heap_usage(void);
