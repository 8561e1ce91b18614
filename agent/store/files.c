#include "agent/store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    CREATION_ATTEMPTS = 8
};

bool file_fail(struct error *error, const char *path) {
    int failure = errno;
    fail(error, "cannot write %s: %s", path, strerror(failure));
    errno = failure;
    return false;
}

bool file_is_refusal(int failure) {
    return failure == EACCES || failure == EPERM || failure == EROFS;
}

void close_keeping_errno(int file) {
    int failure = errno;
    if (file >= 0)
        close(file);
    errno = failure;
}

bool file_make_folders(int base, const char *path) {
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s", path) >= (int)sizeof folder) {
        errno = ENAMETOOLONG;
        return false;
    }
    for (char *at = folder; *at; at++) {
        if (*at != '/' || at == folder)
            continue;
        *at = '\0';
        if (mkdirat(base, folder, 0777) != 0 && errno != EEXIST)
            return false;
        *at = '/';
    }
    return true;
}

bool file_is_regular(int folder, const char *name, struct stat *status) {
    return fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status->st_mode);
}

static bool still_has_name(int folder, const char *name, int file, struct stat *status) {
    struct stat named;
    return fstat(file, status) == 0 && file_is_regular(folder, name, &named) &&
           same_file(status, &named);
}

int file_create_locked(int folder, const char *name) {
    for (int attempt = 0; attempt < CREATION_ATTEMPTS; attempt++) {
        int file = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file < 0 && errno != EEXIST)
            return -1;
        /* Until it is locked, another agent may take the file for a dead one's and remove it. A
         * file system without locks is no obstacle: there, nobody can claim it either. */
        struct stat status;
        if (file >= 0 && (flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
            still_has_name(folder, name, file, &status))
            return file;
        close_keeping_errno(file);
        if (unlinkat(folder, name, 0) != 0 && errno != ENOENT)
            return -1;
    }
    errno = EBUSY;
    return -1;
}

void file_discard(int folder, const char *name, int file) {
    int failure = errno;
    unlinkat(folder, name, 0);
    close(file);
    errno = failure;
}

int file_claim(int folder, const char *name, struct stat *status) {
    if (!file_is_regular(folder, name, status))
        return -1;
    /* NFS locks only what is open for writing, but another user's file may only be readable. */
    int flags = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    int file = openat(folder, name, flags | O_RDWR);
    if (file < 0)
        file = openat(folder, name, flags | O_RDONLY);
    if (file < 0)
        return -1;
    if (flock(file, LOCK_EX | LOCK_NB) == 0 && still_has_name(folder, name, file, status))
        return file;
    close_keeping_errno(file);
    return -1;
}

bool file_rename_to_new(int folder, const char *from, const char *to) {
    if (renameat2(folder, from, folder, to, RENAME_NOREPLACE) == 0)
        return true;
    /* Some file systems and system call filters refuse the flag. */
    struct stat status;
    if (errno == EEXIST || fstatat(folder, to, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        errno = EEXIST;
        return false;
    }
    return renameat(folder, from, folder, to) == 0;
}

bool file_write_log(int file, const struct sample_log *log, enum profile_format format,
                    const char *event) {
    struct sink sink = sink_to_descriptor(file);
    if (!log_write(log, format, event, &sink)) {
        errno = sink.failure;
        return false;
    }
    /* Closing a copy flushes the data, but keeps the lock. */
    int copy = fcntl(file, F_DUPFD_CLOEXEC, 0);
    return copy < 0 || close(copy) == 0;
}

bool file_sync(int file) {
    return fsync(file) == 0 || errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP ||
           file_is_refusal(errno);
}

bool file_sync_name(int base, const char *path) {
    const char *slash = strrchr(path, '/');
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    int folder = openat(base, parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool is_synced = folder >= 0 ? file_sync(folder) : file_is_refusal(errno);
    close_keeping_errno(folder);
    return is_synced;
}
