/* Finds the windows in a folder that agents may be writing to. Not signal-safe. */
#pragma once

#include "output/window/name.h"
#include "support/error.h"

struct window_entry {
    struct window_id id;
    enum window_file file; /* WINDOW_FINISHED or WINDOW_JOURNAL */
};

struct window_list {
    struct window_entry *entries;
    size_t count;
    size_t capacity;
};

/* Lists each window once, oldest first: as its finished file if it has one, else as its journal.
 * Files with other names are left out. */
bool window_list_read(struct window_list *list, const char *folder, struct error *error);
void window_list_free(struct window_list *list);

enum {
    WINDOW_OPEN_FAILED = -1,
    WINDOW_OPEN_GONE = -2, /* Deleted since the listing, as by retention: not an error. */
};

/* Returns a descriptor or one of the above. If the window has been finished since the listing,
 * opens the finished file and updates `entry->file`; so choose the reader after this call. */
int window_open(const char *folder, struct window_entry *entry, struct error *error);

/* Whether nobody holds the lock of the open journal, so that it will not grow. */
bool window_writer_is_dead(int journal);

/* Calls `visit` for each file that has a window's name, in any order, until it returns false.
 * On failure errno says why. */
typedef bool window_visitor(void *context, const struct window_id *id, enum window_file file);
bool window_folder_scan(int folder, window_visitor *visit, void *context);
