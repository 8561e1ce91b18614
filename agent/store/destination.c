#include "agent/store/destination.h"

#include "agent/base/log.h"
#include "agent/store/files.h"
#include "agent/store/pattern.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *path_option(const struct store_config *config) {
    if (config->dir || config->file)
        return config->dir ? config->dir : config->file;
    return config->loop ? "sampler-%p-%t.collapsed.gz" : "sampler-%p.collapsed.gz";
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
    memcpy(first.event, target->event, sizeof first.event);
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

bool destination_init(struct destination *destination, const struct store_config *config,
                      const struct window_id *first, struct error *error) {
    *destination = (struct destination){.takes_journals = config->loop > 0};
    destination->targets = calloc(config->event_count, sizeof *destination->targets);
    if (!destination->targets)
        return fail(error, "out of memory");
    destination->target_count = config->event_count;
    for (size_t i = 0; i < config->event_count; i++)
        snprintf(destination->targets[i].event, WINDOW_EVENT_SIZE, "%s", config->events[i]);

    const char *text = path_option(config);
    struct buffer pattern = {0};
    bool valid = pattern_prepare(text, first, &pattern, &destination->fields, error) &&
                 (config->dir ? init_folder(destination, &pattern, first, error)
                              : init_file(destination, text, &pattern, first, error));
    buffer_free(&pattern);
    for (size_t i = 0; valid && i < config->event_count; i++)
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
