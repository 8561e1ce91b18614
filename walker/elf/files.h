/* Opens the files that belong to a loaded library, and no others. Not for signal handlers. */
#pragma once

#include "walker/elf/loader.h"
#include "walker/elf/sections.h"

struct file_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    int64_t modified;
};

struct file {
    struct reader reader;
    struct file_identity identity;
    char *path;
};

struct library {
    struct loaded_object object;
    char *path;                    /* absolute, unless the library has no file */
    struct file_identity identity; /* when it was first seen; only kept if it has no build id */
};

/* All zero if there is no regular file. */
struct file_identity file_identify(const char *path);
bool same_file(const struct file_identity *a, const struct file_identity *b);

/* Whether the errno that a failed open leaves says that it is worth trying again. */
bool is_shortage(int error);

bool file_open(struct file *file, const char *path);
bool file_open_library(struct file *file, const struct library *library);

struct debug_folders {
    const char *system;        /* such as /usr/lib/debug */
    char debuginfod[PATH_MAX]; /* where its clients keep what they have fetched; or empty */
};

/* From the environment, as debuginfod's own client does. */
void debug_folders_find(struct debug_folders *folders);

/* Opens a debug file that has a full symbol table. `own` describes the library's file. */
bool file_open_debug(struct file *file, struct symbol_table *table, const struct library *library,
                     const struct sections *own, const struct debug_folders *folders);

void file_close(struct file *file);
