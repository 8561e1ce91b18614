/* Finds the windows in a folder that agents may be writing to. Not signal-safe. */
#pragma once

#include "output/reader.h"
#include "output/window/name.h"

struct window_entry {
    struct window_id id;
    enum window_file file; /* WINDOW_FINISHED, WINDOW_JOURNAL or WINDOW_SAMPLES */
};

struct window_list {
    struct window_entry *entries;
    size_t count;
    size_t capacity;
};

/* Lists each event of each window once, oldest first: as its collapsed file if it has one, else as
 * the journal, for journal_read_event(). A journal that does not tell its events is listed with
 * none. Files with other names are left out. */
bool window_list_read(struct window_list *list, const char *folder, struct error *error);
/* The same, but a window with a .samples file, or with nothing but a journal of every event, is one
 * entry with no event. */
bool window_list_read_logs(struct window_list *list, const char *folder, struct error *error);
void window_list_free(struct window_list *list);

enum {
    WINDOW_OPEN_FAILED = -1,
    WINDOW_OPEN_GONE = -2, /* Deleted since the listing, as by retention: not an error. */
};

/* Returns a descriptor or one of the above. If the window has been finished since the listing,
 * opens the finished file and updates `entry->file`; so choose the reader after this call. */
int window_open(const char *folder, struct window_entry *entry, struct error *error);

/* Passes an entry of window_list_read_logs() to log_read(), with the name and descriptor filled in.
 * A file that has gone since is replaced by what there now is of its window, which may be nothing.
 */
bool window_read_logs(const char *folder, const struct window_entry *entry, struct reading reading,
                      struct error *error);

/* Whether nobody holds the lock of the open journal, so that it will not grow. */
bool window_writer_is_dead(int journal);

/* Calls `visit` for each file that has a window's name, in any order, until it returns false.
 * On failure errno says why. */
typedef bool window_visitor(void *context, const struct window_id *id, enum window_file file);
bool window_folder_scan(int folder, window_visitor *visit, void *context);
