/* The JVM numbers the classes that it generates, differently in each run. Not signal-safe. */
#pragma once

#include "support/common.h"

/* Removes those counters and addresses in place, from a class name or a whole frame, in our
 * spelling or another profiler's, and returns the new size. Writes no NUL. Other names, native ones
 * such as `libfoo.so+0x1a40` among them, stay as they are. */
size_t generated_name_normalize(char *name, size_t size);
