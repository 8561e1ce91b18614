/* Files as the target sees them. Its symbolic links are followed only within its own root. */
#pragma once

#include "cli/jvm/target.h"

#include <limits.h>

/* An O_PATH descriptor, or -1. A relative path starts at the target's working folder. */
int target_find(const struct target *target, const char *path);

/* Reads a regular file with the owner's rights. */
bool target_read_file(const struct target *target, const char *path, struct buffer *text);

bool target_working_folder(const struct target *target, char path[PATH_MAX]);

/* Opens `name` in `folder` only if it is a regular file: no link, pipe or device. */
int open_regular(int folder, const char *name, int flags);

struct descriptor_path {
    char text[64];
};

/* A path to what the descriptor refers to, with `suffix` added. */
struct descriptor_path descriptor_path(int descriptor, const char *suffix);

/* A private temporary folder that both the target and this process can reach. */
struct workspace {
    int parent;
    int folder;
    char name[32];
    char path[PATH_MAX]; /* for the target */
};

#define NO_WORKSPACE ((struct workspace){.parent = -1, .folder = -1})

/* With `for_code`, on a file system that libraries can be loaded from. */
bool workspace_create(struct workspace *workspace, const struct target *target, bool for_code,
                      struct error *error);
void workspace_remove(struct workspace *workspace, const struct target *target);
