/* From a linker's symbol to the name that a profile shows. Not for signal handlers. */
#pragma once

#include "support/buffer.h"

/* Appends the function's name, without parameters, Rust's hashes, symbol version, or the suffixes
 * that a compiler gives to its parts and copies. A symbol that does not demangle is appended as it
 * is. */
void demangle_append(struct buffer *name, const char *symbol);
