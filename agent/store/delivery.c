#include "agent/store/delivery.h"

#include "agent/store/files.h"
#include "agent/store/pattern.h"
#include "output/window/journal_encoder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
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

/* For a file that can be written but not replaced: one that is mounted into a container, or whose
 * folder is not ours. Without such a file, errno stays as it was. */
static bool write_in_place(int home, const char *name, const struct profile *profile) {
    int failure = errno;
    struct stat status;
    if (!file_is_regular(home, name, &status)) {
        errno = failure;
        return false;
    }
    int file = openat(home, name, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);
    bool written = file >= 0 && file_write_profile(file, profile, format_of(name));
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
 * sealed journal with no partial file beside it tells it that the window was delivered. */
static void seal_journal(struct delivery *delivery, int home) {
    if (!delivery->journal->exists)
        return;
    struct buffer seal = {0};
    journal_encode_seal(&seal);
    if (!seal.failed)
        journal_file_append(delivery->journal, home, delivery->id, &seal);
    buffer_free(&seal);
}

static bool put_in_place(const struct destination *destination, struct delivery *delivery, int home,
                         const char *partial, const char *name) {
    if (destination->is_folder)
        return renameat(home, partial, home, name) == 0;
    if (!file_make_folders(home, name))
        return false;
    off_t unsealed_size = delivery->journal->size;
    seal_journal(delivery, home);
    bool renamed = destination->fields & PATTERN_TIME ? rename_beside_namesakes(home, partial, name)
                                                      : renameat(home, partial, home, name) == 0;
    if (!renamed)
        journal_file_shorten(delivery->journal, home, delivery->id, unsealed_size);
    return renamed;
}

static bool fill(int file, struct delivery *delivery, int home, const char *name) {
    struct stat status;
    if (file_is_regular(home, name, &status) && status.st_uid == geteuid())
        fchmod(file, status.st_mode & 0777);
    if (!file_write_profile(file, delivery->profile, format_of(name)) || fstat(file, &status) != 0)
        return false;
    delivery->size = status.st_size;
    if (delivery->starts_writeback)
        sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WRITE);
    return true;
}

static bool write_file(const struct destination *destination, struct delivery *delivery, int home,
                       const char *name) {
    struct window_name partial = window_name(delivery->id, WINDOW_PARTIAL);
    int file = file_create_locked(home, partial.text);
    if (file < 0)
        return file_is_refusal(errno) && write_in_place(home, name, delivery->profile);
    if (fill(file, delivery, home, name) &&
        put_in_place(destination, delivery, home, partial.text, name)) {
        close(file);
        return true;
    }
    file_discard(home, partial.text, file);
    return errno == EBUSY && write_in_place(home, name, delivery->profile);
}

static bool deliver_to(struct destination *destination, struct delivery *delivery, const char *path,
                       struct error *error) {
    if (!destination->is_folder && stream_exists(path)) {
        struct stream *stream = &destination->targets[delivery->event].stream;
        if (destination->fields & (PATTERN_TIME | PATTERN_NUMBER))
            stream_close(stream);
        return stream_write(stream, path, delivery->profile, format_of(path)) ||
               file_fail(error, path);
    }
    int home = destination_open_home(destination, error);
    if (home < 0)
        return false;
    bool written = write_file(destination, delivery, home, path + destination->home.size);
    if (written && destination->takes_journals)
        journal_file_remove(delivery->journal, home, delivery->id);
    close_keeping_errno(home);
    return written || file_fail(error, path);
}

bool deliver(struct destination *destination, struct delivery *delivery, struct error *error) {
    struct buffer path = {0};
    buffer_append_text(&path, destination->home.data);
    if (destination->is_folder)
        buffer_append_text(&path, window_name(delivery->id, WINDOW_FINISHED).text);
    else
        pattern_expand(destination->targets[delivery->event].pattern.data, delivery->id,
                       delivery->number, &path);
    errno = ENOMEM;
    bool delivered = path.failed ? file_fail(error, destination->home.data)
                                 : deliver_to(destination, delivery, path.data, error);
    int failure = errno;
    buffer_free(&path);
    errno = failure;
    return delivered;
}
