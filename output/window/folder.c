#include "output/window/folder.h"

#include "output/samples/fold.h"
#include "output/window/journal.h"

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
    int folder;
    struct window_list *list;
    size_t sorted_count;
    bool wants_logs;
    bool out_of_memory;
};

/* Of two files for the same events, the finished one comes first. */
static int compare_entries(const void *left, const void *right) {
    const struct window_entry *a = left, *b = right;
    int order = window_id_compare(&a->id, &b->id);
    return order != 0 ? order : (a->file == WINDOW_JOURNAL) - (b->file == WINDOW_JOURNAL);
}

static bool append_entry(struct listing *listing, struct window_entry entry) {
    struct window_list *list = listing->list;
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

/* Without O_NONBLOCK, a FIFO under a window's name would hang the reader. */
static int open_for_reading(int folder, const char *path) {
    return openat(folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static bool append_events_of_journal(struct listing *listing, struct window_id id) {
    int file = open_for_reading(listing->folder, window_name(&id, WINDOW_JOURNAL).text);
    if (file < 0 && errno == ENOENT)
        return true;
    struct sample_log *log = file >= 0 ? journal_read_description(file) : NULL;
    struct log_tables tables = log ? sample_log_tables(log) : (struct log_tables){0};
    if (tables.event_count == 0)
        append_entry(listing, (struct window_entry){id, WINDOW_JOURNAL});
    for (const struct log_event *event = tables.events; tables.event_count-- > 0; event++) {
        struct window_id own = window_id_for_event(&id, event->metadata.event);
        if (!(event->traits & TRAIT_DETAIL_ONLY) && window_id_is_valid(&own, WINDOW_FINISHED))
            append_entry(listing, (struct window_entry){own, WINDOW_JOURNAL});
    }
    sample_log_destroy(log);
    if (file >= 0)
        close(file);
    return !listing->out_of_memory;
}

static bool is_shared_journal(const struct window_entry *entry) {
    return entry->file == WINDOW_JOURNAL && !*entry->id.event;
}

static bool add_entry(void *context, const struct window_id *id, enum window_file file) {
    struct listing *listing = context;
    struct window_entry entry = {*id, file};
    if (is_shared_journal(&entry) && !listing->wants_logs)
        return append_events_of_journal(listing, *id);
    bool is_wanted = file == WINDOW_FINISHED || file == WINDOW_JOURNAL ||
                     (file == WINDOW_SAMPLES && listing->wants_logs);
    return !is_wanted || append_entry(listing, entry);
}

static bool sort_entries(struct listing *listing) {
    struct window_list *list = listing->list;
    if (listing->out_of_memory) {
        errno = ENOMEM;
        return false;
    }
    if (list->count > listing->sorted_count)
        qsort(list->entries, list->count, sizeof *list->entries, compare_entries);
    listing->sorted_count = list->count;
    return true;
}

static bool add_pass(struct listing *listing, window_visitor *add) {
    return window_folder_scan(listing->folder, add, listing) && sort_entries(listing);
}

static bool is_same_window(const struct window_entry *a, const struct window_entry *b) {
    return a->id.start == b->id.start && strcmp(a->id.instance, b->id.instance) == 0;
}

static bool add_if_collapsed(void *context, const struct window_id *id, enum window_file file) {
    return file != WINDOW_FINISHED || add_entry(context, id, file);
}

/* A window whose collapsed files are being written has the rest of its events in the journal. */
static bool complete_half_written(struct listing *listing) {
    struct window_list *list = listing->list;
    bool has_any = false;
    for (size_t i = 0; i + 1 < listing->sorted_count; i++) {
        struct window_entry entry = list->entries[i];
        if (!is_shared_journal(&entry) || !is_same_window(&entry, &list->entries[i + 1]) ||
            (i > 0 && is_same_window(&entry, &list->entries[i - 1])))
            continue;
        list->entries[i].file = WINDOW_PARTIAL; /* which is left out */
        append_events_of_journal(listing, entry.id);
        has_any = true;
    }
    /* The journal may have gone meanwhile, and left its last files. */
    return sort_entries(listing) && (!has_any || add_pass(listing, add_if_collapsed));
}

/* An entry stands for the later ones of its event, and a log for its whole window. */
static void remove_repeats(struct window_list *list, bool wants_logs) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct window_entry *entry = &list->entries[i];
        const struct window_entry *last = &list->entries[kept > 0 ? kept - 1 : 0];
        bool is_repeat = kept > 0 && is_same_window(last, entry) &&
                         (last->file == WINDOW_SAMPLES || (is_shared_journal(last) && wants_logs) ||
                          strcmp(last->id.event, entry->id.event) == 0);
        if (!is_repeat && entry->file != WINDOW_PARTIAL)
            list->entries[kept++] = *entry;
    }
    list->count = kept;
}

static bool read_list(struct window_list *list, const char *folder, bool wants_logs,
                      struct error *error) {
    *list = (struct window_list){0};
    struct listing listing = {.folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC),
                              .list = list,
                              .wants_logs = wants_logs};
    /* A pass can miss both files of a window that is finished meanwhile; the next one cannot. */
    bool listed = listing.folder >= 0;
    for (int pass = 0; listed && pass < 2; pass++)
        listed = add_pass(&listing, add_entry);
    if (listed && wants_logs)
        listed = complete_half_written(&listing);
    if (listed) {
        remove_repeats(list, wants_logs);
    } else {
        fail(error, "cannot list %s: %s", folder, strerror(errno));
        window_list_free(list);
    }
    if (listing.folder >= 0)
        close(listing.folder);
    return listed;
}

bool window_list_read(struct window_list *list, const char *folder, struct error *error) {
    return read_list(list, folder, false, error);
}

bool window_list_read_logs(struct window_list *list, const char *folder, struct error *error) {
    return read_list(list, folder, true, error);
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
    int file = open_for_reading(AT_FDCWD, path.data);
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
    if (file != WINDOW_OPEN_GONE || entry->file != WINDOW_JOURNAL)
        return file;
    struct window_entry shared = {window_id_for_event(&entry->id, ""), WINDOW_JOURNAL};
    if (*entry->id.event && (file = open_file(folder, &shared, error)) != WINDOW_OPEN_GONE)
        return file;
    entry->file = *entry->id.event ? WINDOW_FINISHED : WINDOW_SAMPLES;
    return open_file(folder, entry, error);
}

static bool read_event_of_journal(const struct reading *reading, const char *event,
                                  struct error *error) {
    struct journal_summary summary;
    struct error cause = {"out of memory"};
    struct profile *profile = journal_read_event(reading->descriptor, event, &summary, &cause);
    struct sample_log *log = profile ? lift_profile(profile) : NULL;
    bool is_wanted =
        log && summary.checkpoints > 0 &&
        (!reading->wants || reading->wants(reading->context, profile_metadata(profile)));
    profile_destroy(profile);
    bool is_good = log && (!is_wanted || reading->take_log(reading->context, log, &cause)) &&
                   (!summary.damaged || fail(&cause, JOURNAL_IS_DAMAGED));
    if (!is_wanted)
        sample_log_destroy(log);
    return is_good || fail(error, "%s: %s", reading->name, cause.text);
}

/* Returns what window_open() does, but 0 for a file that was read. */
static int read_entry(const char *folder, struct window_entry entry, struct reading reading,
                      struct error *error) {
    if ((reading.descriptor = window_open(folder, &entry, error)) < 0)
        return reading.descriptor;
    struct window_name name = window_name(&entry.id, entry.file);
    struct buffer path = {0};
    buffer_printf(&path, "%s/%s", folder, name.text);
    reading.name = path.failed ? name.text : path.data;
    bool is_good = entry.file == WINDOW_JOURNAL && *entry.id.event
                       ? read_event_of_journal(&reading, entry.id.event, error)
                       : log_read(&reading, error);
    close(reading.descriptor);
    buffer_free(&path);
    return is_good ? 0 : WINDOW_OPEN_FAILED;
}

bool window_read_logs(const char *folder, const struct window_entry *entry, struct reading reading,
                      struct error *error) {
    int result = read_entry(folder, *entry, reading, error);
    if (result != WINDOW_OPEN_GONE || *entry->id.event)
        return result != WINDOW_OPEN_FAILED;
    struct window_list list;
    bool is_good = window_list_read(&list, folder, error);
    for (size_t i = 0; is_good && i < list.count; i++)
        is_good = !is_same_window(entry, &list.entries[i]) ||
                  read_entry(folder, list.entries[i], reading, error) != WINDOW_OPEN_FAILED;
    window_list_free(&list);
    return is_good;
}

bool window_writer_is_dead(int journal) {
    if (flock(journal, LOCK_SH | LOCK_NB) != 0)
        return false;
    flock(journal, LOCK_UN);
    /* A live writer also lets go of a journal that it has finished or replaced. */
    struct stat status;
    return fstat(journal, &status) == 0 && status.st_nlink > 0;
}
