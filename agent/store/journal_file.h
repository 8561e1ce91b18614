/* An open window's journal on the disk, locked for as long as this process lives. Each call may
 * wait for the disk. On failure errno says why. Not signal-safe. */
#pragma once

#include "output/window/name.h"
#include "support/buffer.h"

#include <sys/stat.h>

/* Zero-initialised is a journal with no file yet. */
struct journal_file {
    bool exists;
    void *pin; /* A mapping that holds the lock, or NULL if `descriptor` does. */
    int descriptor;
    struct stat identity;
    off_t size;
};

/* Creates the file, or replaces it in one step. It never appears unlocked or without `bytes`. */
bool journal_file_begin(struct journal_file *journal, int folder, const struct window_id *id,
                        const struct buffer *bytes);

/* After a failure the same bytes may be tried again, unless the file was removed or changed by
 * somebody else: `exists` is then false. */
bool journal_file_append(struct journal_file *journal, int folder, const struct window_id *id,
                         const struct buffer *bytes);

/* Takes back what was appended after `size`. Keeps errno. */
void journal_file_shorten(struct journal_file *journal, int folder, const struct window_id *id,
                          off_t size);

bool journal_file_is_intact(const struct journal_file *journal, int folder,
                            const struct window_id *id);
void journal_file_remove(struct journal_file *journal, int folder, const struct window_id *id);

/* Gives up the lock, which leaves the file to be recovered. */
void journal_file_release(struct journal_file *journal);
