/* A shared library with no code, which only depends on others. Loading it loads them from the
 * given paths, whatever the loader's search path, and its handle finds their symbols. That is how
 * a JVM that lacks the agent's libraries gets them in a single request. */
#pragma once

#include "support/buffer.h"

/* Appends the library's file, for this program's CPU. A bare name is looked for beside it. */
void loader_stub_write(const char *const *paths, size_t count, struct buffer *file);
