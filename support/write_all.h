/* Writes that take every byte, or say in errno why not. Not signal-safe. */
#pragma once

#include "support/common.h"

#include <sys/types.h>

/* Waits for a descriptor that is full, since the application may have made it non-blocking. */
bool write_all(int descriptor, const void *bytes, size_t size);
/* Leaves the file's position alone. */
bool write_all_at(int descriptor, const void *bytes, size_t size, off_t offset);
