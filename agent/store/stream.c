#include "agent/store/stream.h"

#include "agent/store/files.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool matches(const char *pattern, const char *path) {
    return fnmatch(pattern, path, FNM_PATHNAME | FNM_PERIOD) == 0;
}

/* Opening such a path afresh would fail for a socket, and lose the application's place in a file.
 */
static int descriptor_named_by(const char *path) {
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    if (!matches("/dev/fd/[0-9]*", path) && !matches("/proc/self/fd/[0-9]*", path))
        return -1;
    char *end;
    long number = strtol(strrchr(path, '/') + 1, &end, 10);
    return *end || number > INT_MAX ? -1 : (int)number;
}

bool stream_is_system_path(const char *path) {
    return descriptor_named_by(path) >= 0 || strcmp(path, "/dev/null") == 0 ||
           matches("/proc/*/fd/[0-9]*", path);
}

static bool is_stream(const struct stat *status) {
    return S_ISFIFO(status->st_mode) || S_ISCHR(status->st_mode);
}

bool stream_exists(const char *path) {
    struct stat status;
    return stream_is_system_path(path) || (lstat(path, &status) == 0 && is_stream(&status));
}

bool stream_check(struct stream *stream, const char *path) {
    int descriptor = descriptor_named_by(path);
    if (descriptor < 0)
        return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0;
    if (fstat(descriptor, &stream->identity) != 0 ||
        (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) {
        errno = EBADF;
        return false;
    }
    stream->descriptor = descriptor;
    stream->is_open = stream->is_borrowed = true;
    return true;
}

/* The application may have closed the descriptor, and got its number back for a file of its own. */
static bool is_unchanged(const struct stream *stream) {
    struct stat status;
    return stream->is_open && fstat(stream->descriptor, &status) == 0 &&
           same_file(&status, &stream->identity);
}

static bool open_stream(struct stream *stream, const char *path) {
    stream->is_open = false;
    if (descriptor_named_by(path) >= 0) {
        errno = EBADF;
        return false;
    }
    bool is_system = stream_is_system_path(path);
    int file =
        open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC | (is_system ? 0 : O_NOFOLLOW));
    if (file < 0)
        return false;
    if (fstat(file, &stream->identity) != 0 || !(is_system || is_stream(&stream->identity))) {
        close(file);
        errno = ESTALE;
        return false;
    }
    stream->descriptor = file;
    stream->is_open = true;
    return true;
}

bool stream_write(struct stream *stream, const char *path, const struct sample_log *log,
                  enum profile_format format, const char *event) {
    if (!is_unchanged(stream) && !open_stream(stream, path))
        return false;
    if (file_write_log(stream->descriptor, log, format, event))
        return true;
    stream_close(stream);
    return false;
}

void stream_close(struct stream *stream) {
    if (stream->is_borrowed)
        return;
    if (is_unchanged(stream))
        close_keeping_errno(stream->descriptor);
    stream->is_open = false;
}
