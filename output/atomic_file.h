/* A file that appears under its name only when whole. Not signal-safe. */
#pragma once

#include "output/sink.h"
#include "support/error.h"

#include <limits.h>

struct atomic_file {
    struct sink sink;
    const char *path;
    char target[PATH_MAX];    /* `path`, or what it links to */
    char temporary[PATH_MAX]; /* empty for a pipe or a device, which is written directly */
};

/* `path` must outlive the file. */
bool atomic_file_open(struct atomic_file *file, const char *path, struct error *error);
/* Leaves any earlier file as it was if the sink has failed. */
bool atomic_file_commit(struct atomic_file *file, struct error *error);
void atomic_file_discard(struct atomic_file *file);
