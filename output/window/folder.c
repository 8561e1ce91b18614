#include "output/window/folder.h"

#include "support/buffer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool window_folder_scan(int folder, window_visitor *visit, void *context) {
    int listing = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (listing < 0)
        return false;
    DIR *stream = fdopendir(listing);
    if (!stream) {
        close(listing);
        errno = ENOMEM;
        return false;
    }
    int failure = 0;
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry) {
            failure = errno;
            break;
        }
        struct window_id id;
        enum window_file file;
        if (window_name_parse(entry->d_name, &id, &file) && !visit(context, &id, file))
            break;
    }
    closedir(stream);
    errno = failure;
    return failure == 0;
}

struct listing {
    struct window_list *list;
    size_t sorted_count;
    bool out_of_memory;
};

static int compare_entries(const void *left, const void *right) {
    const struct window_entry *a = left, *b = right;
    int order = window_id_compare(&a->id, &b->id);
    return order != 0 ? order : (int)a->file - (int)b->file;
}

static bool add_entry(void *context, const struct window_id *id, enum window_file file) {
    struct listing *listing = context;
    struct window_list *list = listing->list;
    struct window_entry entry = {*id, file};
    if (file != WINDOW_FINISHED && file != WINDOW_JOURNAL)
        return true;
    if (listing->sorted_count > 0 &&
        bsearch(&entry, list->entries, listing->sorted_count, sizeof entry, compare_entries))
        return true;
    if (!array_reserve(&list->entries, &list->capacity, list->count + 1, sizeof entry)) {
        listing->out_of_memory = true;
        return false;
    }
    list->entries[list->count++] = entry;
    return true;
}

static bool add_pass(struct window_list *list, int folder) {
    struct listing listing = {list, list->count, false};
    if (!window_folder_scan(folder, add_entry, &listing))
        return false;
    if (listing.out_of_memory) {
        errno = ENOMEM;
        return false;
    }
    if (list->count > listing.sorted_count)
        qsort(list->entries, list->count, sizeof *list->entries, compare_entries);
    return true;
}

/* A finished file sorts before its journal, and so is the one that stays. */
static void remove_repeats(struct window_list *list) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (kept == 0 || window_id_compare(&list->entries[kept - 1].id, &list->entries[i].id) != 0)
            list->entries[kept++] = list->entries[i];
    list->count = kept;
}

bool window_list_read(struct window_list *list, const char *folder, struct error *error) {
    *list = (struct window_list){0};
    int descriptor = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* A pass can miss both files of a window that is finished meanwhile; the next one cannot. */
    bool listed = descriptor >= 0;
    for (int pass = 0; listed && pass < 2; pass++)
        listed = add_pass(list, descriptor);
    if (listed) {
        remove_repeats(list);
    } else {
        fail(error, "cannot list %s: %s", folder, strerror(errno));
        window_list_free(list);
    }
    if (descriptor >= 0)
        close(descriptor);
    return listed;
}

void window_list_free(struct window_list *list) {
    free(list->entries);
    *list = (struct window_list){0};
}

static int open_file(const char *folder, const struct window_entry *entry, struct error *error) {
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s", folder, window_name(&entry->id, entry->file).text);
    if (path.failed) {
        fail(error, "cannot read %s: out of memory", folder);
        return WINDOW_OPEN_FAILED;
    }
    /* Without O_NONBLOCK, a FIFO under a window's name would hang the reader. */
    int file = open(path.data, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (file < 0) {
        file = errno == ENOENT ? WINDOW_OPEN_GONE : WINDOW_OPEN_FAILED;
        fail(error, "cannot read %s: %s", path.data, strerror(errno));
    } else if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) {
        close(file);
        file = WINDOW_OPEN_FAILED;
        fail(error, "cannot read %s: it is not a regular file", path.data);
    }
    buffer_free(&path);
    return file;
}

int window_open(const char *folder, struct window_entry *entry, struct error *error) {
    int file = open_file(folder, entry, error);
    if (file == WINDOW_OPEN_GONE && entry->file == WINDOW_JOURNAL) {
        entry->file = WINDOW_FINISHED;
        file = open_file(folder, entry, error);
    }
    return file;
}

bool window_writer_is_dead(int journal) {
    if (flock(journal, LOCK_SH | LOCK_NB) != 0)
        return false;
    flock(journal, LOCK_UN);
    /* A live writer also lets go of a journal that it has finished or replaced. */
    struct stat status;
    return fstat(journal, &status) == 0 && status.st_nlink > 0;
}
