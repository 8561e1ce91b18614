#include "agent/store/retention.h"

#include "agent/store/files.h"
#include "output/window/folder.h"
#include "support/clock.h"

#include <stdlib.h>
#include <unistd.h>

#define DAY (24 * 60 * 60 * SECOND)

enum {
    /* From this many files on, a hundredth more is freed, so that passes stay rare. */
    LARGE_FOLDER = 1000
};

struct sized_window {
    int64_t rank;
    uint64_t size;
};

/* Names are not kept, to bound the memory: a second scan finds the files that must go. */
struct pass {
    const struct retention *retention;
    const struct chore *chore;
    int folder;
    int64_t now;
    struct sized_window *windows;
    size_t count, capacity;
    uint64_t size;
    int64_t first_kept_rank;
};

/* Windows that a wrong clock dated far ahead must not crowd out all the true ones. */
static int64_t rank_of(const struct pass *pass, const struct window_id *id) {
    return id->start - DAY > pass->now ? INT64_MIN : id->start;
}

static bool has_expired(const struct pass *pass, const struct window_id *id,
                        const struct stat *status) {
    if (pass->retention->max_age == 0)
        return false;
    int64_t oldest = pass->now - pass->retention->max_age;
    return (oldest > id->start && oldest - id->start > pass->retention->window_length) ||
           status->st_mtim.tv_sec < oldest / SECOND;
}

/* Without its window, a journal that could not be removed would be recovered again. */
static bool remove_window(int folder, const struct window_id *id) {
    struct window_name name = window_name(id, WINDOW_FINISHED);
    struct stat status;
    return !file_is_regular(folder, window_name(id, WINDOW_JOURNAL).text, &status) &&
           file_is_regular(folder, name.text, &status) && unlinkat(folder, name.text, 0) == 0;
}

static bool expire_or_measure(void *context, const struct window_id *id, enum window_file file) {
    struct pass *pass = context;
    struct stat status;
    if (file == WINDOW_FINISHED &&
        file_is_regular(pass->folder, window_name(id, file).text, &status) &&
        !(has_expired(pass, id, &status) && remove_window(pass->folder, id))) {
        if (!array_reserve(&pass->windows, &pass->capacity, pass->count + 1, sizeof *pass->windows))
            return false;
        pass->windows[pass->count++] = (struct sized_window){rank_of(pass, id), status.st_size};
        pass->size += status.st_size;
    }
    return pass->chore->pause(pass->chore->context);
}

static bool remove_if_early(void *context, const struct window_id *id, enum window_file file) {
    struct pass *pass = context;
    if (file == WINDOW_FINISHED && rank_of(pass, id) < pass->first_kept_rank)
        remove_window(pass->folder, id);
    return pass->chore->pause(pass->chore->context);
}

static int compare_ranks(const void *left, const void *right) {
    const struct sized_window *a = left, *b = right;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static void trim(struct pass *pass) {
    uint64_t goal = pass->retention->max_size;
    if (pass->count >= LARGE_FOLDER)
        goal -= goal / 100;
    qsort(pass->windows, pass->count, sizeof *pass->windows, compare_ranks);
    const struct sized_window *kept = pass->windows, *newest = &pass->windows[pass->count - 1];
    while (pass->size > goal && kept->rank < newest->rank)
        for (int64_t rank = kept->rank; kept->rank == rank; kept++)
            pass->size -= kept->size;
    pass->first_kept_rank = kept->rank;
    if (kept > pass->windows)
        window_folder_scan(pass->folder, remove_if_early, pass);
}

void retention_apply(struct retention *retention, int folder, int64_t now,
                     const struct chore *chore) {
    if (retention->max_size == 0 && retention->max_age == 0)
        return;
    struct pass pass = {.retention = retention, .chore = chore, .folder = folder, .now = now};
    window_folder_scan(folder, expire_or_measure, &pass);
    if (retention->max_size > 0 && pass.size > retention->max_size)
        trim(&pass);
    retention->size = pass.size;
    free(pass.windows);
}
