#include "agent/store/destination.h"

#include "agent/base/log.h"
#include "agent/store/files.h"
#include "agent/store/pattern.h"
#include "output/window/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_NAMESAKES = 10000
};

static enum profile_format format_of(const char *path) {
    enum profile_format format = profile_format_of_path(path);
    if (format != FORMAT_UNKNOWN)
        return format;
    const char *suffix = strrchr(path, '.');
    return suffix && strcmp(suffix, ".gz") == 0 ? FORMAT_COLLAPSED_GZIP : FORMAT_COLLAPSED;
}

static const char *path_option(const struct store_config *config) {
    if (config->dir || config->file)
        return config->dir ? config->dir : config->file;
    return config->loop ? "sampler-%p-%t.collapsed.gz" : "sampler-%p.collapsed.gz";
}

/* What %e stands for. */
static struct window_id id_for_pattern(const struct window_id *id, const struct target *target) {
    return window_id_for_event(id, *target->event ? target->event : "all");
}

/* Made absolute at once, because native code may change the working directory. */
static bool set_home(struct destination *destination, const char *pattern, size_t size,
                     const struct window_id *first, struct error *error) {
    struct buffer *home = &destination->home;
    char current[PATH_MAX];
    if (pattern[0] != '/') {
        if (!getcwd(current, sizeof current))
            return fail(error, "the working directory is unknown (%s); use an absolute path",
                        strerror(errno));
        buffer_printf(home, "%s%s", current, current[1] ? "/" : "");
    }
    char *folders = strndup(pattern, size);
    if (!folders)
        return fail(error, "out of memory");
    pattern_expand(folders, first, 0, home);
    free(folders);
    if (!home->failed && home->data[home->size - 1] != '/')
        buffer_append_byte(home, '/');
    return !home->failed || fail(error, "out of memory");
}

static bool init_folder(struct destination *destination, const struct buffer *pattern,
                        const struct window_id *first, struct error *error) {
    if (destination->fields & (PATTERN_EVENT | PATTERN_NUMBER))
        return fail(error, "%%e and %%n are for file=; windows in dir= are named by the agent");
    destination->is_folder = destination->creates_home = true;
    if (!set_home(destination, pattern->data, pattern->size, first, error))
        return false;
    for (size_t i = 0; i < destination->target_count; i++)
        buffer_append(&destination->targets[i].first_path, destination->home.data,
                      larger(destination->home.size - 1, 1));
    return true;
}

static void init_target(struct destination *destination, struct target *target, const char *name,
                        bool adds_event, struct window_id first) {
    if (adds_event)
        path_with_infix(name, ".%e", &target->pattern);
    else
        buffer_append_text(&target->pattern, name);
    first = id_for_pattern(&first, target);
    buffer_append_text(&target->first_path, destination->home.data);
    if (target->pattern.failed)
        target->first_path.failed = true;
    else
        pattern_expand(target->pattern.data, &first, 0, &target->first_path);
}

static bool init_file(struct destination *destination, const char *text,
                      const struct buffer *pattern, const struct window_id *first,
                      struct error *error) {
    if (pattern->size == 0 || pattern->data[pattern->size - 1] == '/')
        return fail(error, "it names a folder; add a file name, or use dir=");
    bool shares_name = destination->target_count > 1 && !(destination->fields & PATTERN_EVENT) &&
                       strcmp(pattern->data, "/dev/null") != 0;
    if (shares_name && stream_is_system_path(pattern->data))
        return fail(error, "several events cannot share one stream; choose one with event=");
    /* A missing folder is a typing mistake, unless its name could not be known beforehand. */
    const char *percent = strchr(text, '%');
    destination->creates_home = percent && strchr(percent, '/');
    size_t home_size = pattern_fixed_folder_size(pattern->data);
    if (!set_home(destination, pattern->data, home_size, first, error))
        return false;
    for (size_t i = 0; i < destination->target_count; i++)
        init_target(destination, &destination->targets[i], pattern->data + home_size,
                    shares_name && i > 0, *first);
    return true;
}

/* In a folder the .samples file comes first, because a reader prefers it to the others. */
static bool add_targets(struct destination *destination, const struct store_config *config,
                        struct error *error) {
    bool is_shared = !config->dir && format_holds_every_event(format_of(path_option(config)));
    size_t first = config->dir || is_shared;
    size_t count = is_shared ? 1 : first + config->event_count;
    if (count == 0)
        return fail(error, "file=%s cannot hold these events; use a .samples file, or dir=",
                    path_option(config));
    if (!(destination->targets = calloc(count, sizeof *destination->targets)))
        return fail(error, "out of memory");
    destination->target_count = count;
    for (size_t i = first; i < count; i++)
        snprintf(destination->targets[i].event, WINDOW_EVENT_SIZE, "%s", config->events[i - first]);
    return true;
}

bool destination_init(struct destination *destination, const struct store_config *config,
                      const struct window_id *first, struct error *error) {
    *destination = (struct destination){.loop = config->loop, .takes_journals = config->loop > 0};
    if (!add_targets(destination, config, error))
        return false;
    const char *text = path_option(config);
    struct buffer pattern = {0};
    bool valid = pattern_prepare(text, first, &pattern, &destination->fields, error) &&
                 (config->dir ? init_folder(destination, &pattern, first, error)
                              : init_file(destination, text, &pattern, first, error));
    buffer_free(&pattern);
    for (size_t i = 0; valid && i < destination->target_count; i++)
        if (destination->targets[i].first_path.failed)
            valid = fail(error, "out of memory");
    return valid || fail(error, "%s=%s: %s", config->dir ? "dir" : "file", text, error->text);
}

void destination_free(struct destination *destination) {
    for (size_t i = 0; i < destination->target_count; i++) {
        stream_close(&destination->targets[i].stream);
        buffer_free(&destination->targets[i].pattern);
        buffer_free(&destination->targets[i].first_path);
    }
    free(destination->targets);
    buffer_free(&destination->home);
}

static int open_home(const struct destination *destination) {
    return open(destination->home.data, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int make_home(const struct destination *destination) {
    return file_make_folders(AT_FDCWD, destination->home.data) ? open_home(destination) : -1;
}

int destination_open_home(struct destination *destination, struct error *error) {
    int home = open_home(destination);
    if (home < 0 && errno == ENOENT) {
        home = make_home(destination);
        if (home >= 0 && !destination->reported_removal)
            log_warn("the folder %s was missing, and has been made again", destination->home.data);
        destination->reported_removal |= home >= 0;
    }
    if (home < 0)
        file_fail(error, destination->home.data);
    return home;
}

static bool can_create(int home, const struct window_id *id) {
    struct window_name name = window_name(id, WINDOW_PARTIAL);
    int file = file_create_locked(home, name.text);
    if (file >= 0)
        file_discard(home, name.text, file);
    return file >= 0;
}

static bool can_replace(int home, const struct stat *file) {
    struct stat folder;
    uid_t user = geteuid();
    return user == 0 || user == file->st_uid || fstat(home, &folder) != 0 ||
           !(folder.st_mode & S_ISVTX) || user == folder.st_uid;
}

/* `creation_failure` is why no file can be made in the home, or 0. */
static bool check_file(int home, const char *path, int creation_failure) {
    struct stat status;
    if (lstat(path, &status) != 0) {
        if (errno != ENOENT)
            return false;
        errno = creation_failure;
    } else if (S_ISDIR(status.st_mode)) {
        errno = EISDIR;
    } else if (S_ISREG(status.st_mode) && faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) != 0) {
        return false;
    } else if (!can_replace(home, &status)) {
        errno = EPERM;
    } else {
        errno = S_ISREG(status.st_mode) && file_is_refusal(creation_failure) ? 0 : creation_failure;
    }
    return errno == 0;
}

static bool check_target(struct destination *destination, struct target *target,
                         const struct window_id *first) {
    const char *path = target->first_path.data;
    if (!destination->is_folder && stream_exists(path)) {
        destination->takes_journals = false;
        return stream_check(&target->stream, path);
    }
    int home = open_home(destination);
    if (home < 0 && errno == ENOENT && destination->creates_home)
        home = make_home(destination);
    if (home < 0)
        return false;
    bool writable = can_create(home, first);
    if (!writable && file_is_refusal(errno))
        destination->takes_journals = false;
    if (!destination->is_folder)
        writable = check_file(home, path, writable ? 0 : errno);
    close_keeping_errno(home);
    return writable;
}

static const char *remedy(const struct destination *destination, int failure) {
    if (failure == ENOSPC || failure == EDQUOT)
        return "free some space there";
    if (destination->is_folder)
        return "give dir= a folder that this user can write to";
    if (failure == ENOENT)
        return "create its folder, or give file= another path";
    if (failure == EISDIR)
        return "add a file name, or use dir=";
    return "give file= a path that this user can write to";
}

bool destination_check(struct destination *destination, const struct window_id *first,
                       struct error *error) {
    for (size_t i = 0; i < destination->target_count; i++) {
        struct target *target = &destination->targets[i];
        if (check_target(destination, target, first))
            continue;
        int failure = errno;
        fail(error, "cannot write %s: %s; %s", target->first_path.data, strerror(failure),
             remedy(destination, failure));
        errno = failure;
        return false;
    }
    if (destination->takes_journals && !destination->is_folder &&
        !(destination->fields & (PATTERN_TIME | PATTERN_NUMBER)))
        log_warn("each window will replace %s; put %%t in the name, or use dir=, to keep them all",
                 destination->targets[0].first_path.data);
    return true;
}

/* One file on its way to the disk. */
struct writing {
    struct destination *destination;
    struct finished_window *window;
    const char *event;
    int home;
    const char *name; /* Relative to the home. */
};

/* Without a journal, nothing is given up for the file, so it need not be waited for. */
static bool sync_if_journaled(const struct writing *writing, int file, const char *name) {
    if (!writing->window->journal->exists)
        return true;
    writing->destination->is_syncing = true;
    bool is_synced = name ? file_sync_name(file, name) : file_sync(file);
    writing->destination->is_syncing = false;
    return is_synced;
}

static bool fill(const struct writing *writing, int file) {
    return file_write_log(file, writing->window->log, format_of(writing->name), writing->event) &&
           sync_if_journaled(writing, file, NULL);
}

/* For a file that can be written but not replaced: one that is mounted into a container, or whose
 * folder is not ours. Without such a file, errno stays as it was. */
static bool write_in_place(const struct writing *writing) {
    int failure = errno;
    struct stat status;
    if (!file_is_regular(writing->home, writing->name, &status)) {
        errno = failure;
        return false;
    }
    int file = openat(writing->home, writing->name, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);
    bool written = file >= 0 && fill(writing, file);
    close_keeping_errno(file);
    return written;
}

/* The same time can come twice, after a step of the clock or in another process. */
static bool rename_beside_namesakes(int home, const char *partial, const char *name) {
    bool renamed = file_rename_to_new(home, partial, name);
    for (int number = 2; !renamed && errno == EEXIST && number < MOST_NAMESAKES; number++) {
        char infix[16];
        snprintf(infix, sizeof infix, "-%d", number);
        struct buffer numbered = {0};
        path_with_infix(name, infix, &numbered);
        renamed = !numbered.failed && file_rename_to_new(home, partial, numbered.data);
        int failure = numbered.failed ? ENOMEM : errno;
        buffer_free(&numbered);
        errno = failure;
    }
    return renamed;
}

/* A recoverer cannot know the name that file= gives a window, so it cannot look for the file. A
 * seal in the journal, with no partial file beside it, tells it that the file was written. */
static void seal_journal(const struct writing *writing) {
    struct finished_window *window = writing->window;
    if (!window->journal->exists)
        return;
    struct buffer seal = {0};
    journal_append_seal(writing->event, &seal);
    if (!seal.failed)
        journal_file_append(window->journal, writing->home, window->id, &seal);
    buffer_free(&seal);
}

static bool put_in_place(const struct writing *writing, const char *partial) {
    struct finished_window *window = writing->window;
    int home = writing->home;
    const char *name = writing->name;
    if (writing->destination->is_folder)
        return renameat(home, partial, home, name) == 0;
    if (!file_make_folders(home, name))
        return false;
    off_t unsealed_size = window->journal->size;
    seal_journal(writing);
    bool renamed = writing->destination->fields & PATTERN_TIME
                       ? rename_beside_namesakes(home, partial, name)
                       : renameat(home, partial, home, name) == 0;
    if (!renamed)
        journal_file_shorten(window->journal, home, window->id, unsealed_size);
    else if (strchr(name, '/') && !sync_if_journaled(writing, home, name))
        journal_file_release(window->journal);
    return renamed;
}

static bool write_file(const struct writing *writing) {
    struct window_id id = window_id_for_event(writing->window->id, writing->event);
    struct window_name partial = window_name(&id, WINDOW_PARTIAL);
    int file = file_create_locked(writing->home, partial.text);
    if (file < 0)
        return file_is_refusal(errno) && write_in_place(writing);
    struct stat status;
    /* A private file stays private. Some file systems have no modes. */
    bool has_mode = !file_is_regular(writing->home, writing->name, &status) ||
                    status.st_uid != geteuid() || fchmod(file, status.st_mode & 0777) == 0 ||
                    errno == EPERM || errno == EOPNOTSUPP;
    if (has_mode && fill(writing, file) && fstat(file, &status) == 0 &&
        put_in_place(writing, partial.text)) {
        writing->window->size += status.st_size;
        close(file);
        return true;
    }
    file_discard(writing->home, partial.text, file);
    return errno == EBUSY && write_in_place(writing);
}

static bool write_to(struct destination *destination, struct target *target,
                     struct finished_window *window, const char *path, struct error *error) {
    if (!destination->is_folder && stream_exists(path)) {
        if (destination->fields & (PATTERN_TIME | PATTERN_NUMBER))
            stream_close(&target->stream);
        return stream_write(&target->stream, path, window->log, format_of(path), target->event) ||
               file_fail(error, path);
    }
    struct writing writing = {destination, window, target->event,
                              destination_open_home(destination, error),
                              path + destination->home.size};
    bool written = writing.home >= 0 && (write_file(&writing) || file_fail(error, path));
    close_keeping_errno(writing.home);
    return written;
}

bool destination_write(struct destination *destination, struct target *target,
                       struct finished_window *window, struct error *error) {
    if (*target->event ? sample_log_find_event(window->log, target->event) < 0
                       : destination->is_folder && !sample_log_tables(window->log).has_times)
        return true;
    struct buffer path = {0};
    buffer_append_text(&path, destination->home.data);
    if (destination->is_folder) {
        struct window_id id = window_id_for_event(window->id, target->event);
        buffer_append_text(&path,
                           window_name(&id, *id.event ? WINDOW_FINISHED : WINDOW_SAMPLES).text);
    } else {
        struct window_id id = id_for_pattern(window->id, target);
        id.start = window_start_in_name(id.start, destination->loop);
        pattern_expand(target->pattern.data, &id, window->number, &path);
    }
    errno = ENOMEM;
    bool written = path.failed ? file_fail(error, destination->home.data)
                               : write_to(destination, target, window, path.data, error);
    int failure = errno;
    buffer_free(&path);
    errno = failure;
    return written;
}

void destination_remove_journal(struct destination *destination, struct finished_window *window) {
    struct writing writing = {.destination = destination, .window = window};
    int home = destination->takes_journals ? destination_open_home(destination, NULL) : -1;
    if (home >= 0 && sync_if_journaled(&writing, home, ""))
        journal_file_remove(window->journal, home, window->id);
    close_keeping_errno(home);
}
