/* Reads a profile from a file in any format that we know, told by its content. Not signal-safe. */
#pragma once

#include "output/profile.h"

/* Adds the stacks to `profile`, and overwrites its metadata. `name` is for messages. After a
 * failure the profile may hold a part of the input. */
bool profile_read(struct profile *profile, int descriptor, const char *name, struct error *error);
bool profile_read_file(struct profile *profile, const char *path, struct error *error);
bool profile_read_bytes(struct profile *profile, const void *bytes, size_t size, const char *name,
                        struct error *error);
