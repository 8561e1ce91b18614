/* What a JVM says about itself. None of it is trusted. */
#pragma once

#include "support/error.h"

/* Whether the reply to a request to load the agent says that it was loaded. */
bool hotspot_reply_is_success(const char *reply, struct error *error);
bool openj9_reply_is_success(const char *reply, struct error *error);

/* Copies a counter, as text, from the content of HotSpot's hsperfdata file. */
bool perf_data_find(const void *bytes, size_t size, const char *name, char *value,
                    size_t value_size);
