/* A virtual thread parks by leaving its carrier, and to be told of that would slow down every
 * yield. So the waits of such threads for the locks of java.util.concurrent are sampled from the
 * heap, and so are holders that are off their carriers. Not signal-safe. */
#pragma once

#include "agent/sources/lock/holders.h"

/* For one thread at a time. `can_read_jvm` is what holders_open() gave. */
void unmounted_waits_start(JNIEnv *jni, bool can_read_jvm);
void unmounted_waits_stop(void);

/* For any thread: has a holder sampled that is on no carrier. False if it will not be. */
bool unmounted_waits_want_holder(uint32_t lock, const struct holder *holder);

/* For the drain thread. Returns how long it can be left alone. */
int64_t unmounted_waits_tick(int64_t now);
size_t unmounted_waits_memory(void);
