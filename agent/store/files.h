/* File operations that are safe in a folder which others write to. Each may wait for the disk.
 * On failure errno says why. Not signal-safe. */
#pragma once

#include "output/log_writer.h"

#include <sys/stat.h>

/* Says that `path` cannot be written, and why. Keeps errno, and returns false. */
bool file_fail(struct error *error, const char *path);

/* Whether an errno value means that writing is not allowed. */
bool file_is_refusal(int failure);

/* Ignores a negative descriptor. */
void close_keeping_errno(int file);

/* Creates each missing folder that precedes a `/` in `path`. */
bool file_make_folders(int base, const char *path);

/* Creates an empty, locked file in place of whatever has the name. */
int file_create_locked(int folder, const char *name);

/* Closes and removes a file that was not completed, without changing errno. */
void file_discard(int folder, const char *name, int file);

/* Opens and locks a regular file that nobody holds. The lock lasts until it is closed. */
int file_claim(int folder, const char *name, struct stat *status);

/* Whether the name is a regular file's, and not a symbolic link's. */
bool file_is_regular(int folder, const char *name, struct stat *status);

/* Fails with EEXIST instead of replacing a file. */
bool file_rename_to_new(int folder, const char *from, const char *to);

/* Also reports the errors that a network file system keeps until a file is closed. */
bool file_write_log(int file, const struct sample_log *log, enum profile_format format,
                    const char *event);

/* These return once a power cut can no longer undo what was written: to the file, or to the names
 * in the folder that holds `path`. Where that cannot be asked for, they succeed. */
bool file_sync(int file);
bool file_sync_name(int base, const char *path);

static inline bool same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
