/* Turns a profile into collapsed stacks, in the order of `LC_ALL=C sort`. Not signal-safe. */
#pragma once

#include "output/profile.h"
#include "output/sink.h"

bool collapsed_write(const struct profile *profile, struct sink *sink);
bool collapsed_write_gzip(const struct profile *profile, struct sink *sink);
