/* Sets the lanes up, and reads the samples out of them. For the drain thread. */
#pragma once

#include "agent/capture/sample.h"
#include "agent/jvm/backend.h"

typedef void observer(const struct observation *observation);

/* What the lanes hold from an earlier back end goes to `observe` first. */
bool collector_use_backend(const struct backend *backend, observer *observe, struct error *error);

/* NULL until there is one. */
const struct backend *collector_backend(void);
struct modules *collector_modules(void);

/* Returns how many samples there were. */
size_t collector_collect(observer *observe);

/* An estimate of the CPU time that the application's threads have spent on samples. */
int64_t collector_capture_time(void);
size_t collector_memory(void);
