#include "agent/store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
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

bool file_write_at(int file, const struct buffer *bytes, off_t offset) {
    for (size_t done = 0; done < bytes->size;) {
        ssize_t written = pwrite(file, bytes->data + done, bytes->size - done, offset + done);
        if (written > 0)
            done += written;
        else if (written == 0)
            errno = ENOSPC;
        if (written <= 0 && errno != EINTR)
            return false;
    }
    return true;
}

/* The application may have made its standard output non-blocking. */
static int write_patiently(struct sink *sink, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(sink->descriptor, (const char *)bytes + done, size - done);
        if (written > 0)
            done += written;
        else if (written == 0)
            return ENOSPC;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = sink->descriptor, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

bool file_write_profile(int file, const struct profile *profile, enum profile_format format) {
    struct sink sink = {.write = write_patiently, .descriptor = file};
    if (!profile_write(profile, format, &sink)) {
        errno = sink.failure;
        return false;
    }
    /* Closing a copy flushes the data, but keeps the lock. */
    int copy = fcntl(file, F_DUPFD_CLOEXEC, 0);
    return copy < 0 || close(copy) == 0;
}
