/* Parses what a JVM's owner could have written, where a fault in the parser gains them nothing. The
 * work runs in a child process that has no capabilities, is the user `nobody` if we are root, and
 * can open no file. It gets its input in memory, and returns bytes. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

typedef void sandbox_work(const void *input, struct buffer *output);

/* Replaces `output` with what `work` appended to its own. That is as little to be trusted as the
 * input was. */
bool sandbox_run(sandbox_work *work, const void *input, struct buffer *output, struct error *error);

/* The most that this process should hold for a sandbox, or take from one. */
size_t sandbox_size_limit(void);
