/* A destination that is not a file on a disk: /dev/stdout, a FIFO, a terminal. Each call may wait.
 * On failure errno says why. Not signal-safe. */
#pragma once

#include "output/log_writer.h"

#include <sys/stat.h>

/* Zero-initialised is a stream that is not open. */
struct stream {
    bool is_open;
    bool is_borrowed; /* The descriptor is the application's. */
    int descriptor;
    struct stat identity;
};

/* Whether this is one of the system's own names for a device or a descriptor. Does no I/O. */
bool stream_is_system_path(const char *path);

/* True for those, and for a FIFO or character device that is not behind a symbolic link. */
bool stream_exists(const char *path);

/* Does not open a FIFO, whose reader may come later. */
bool stream_check(struct stream *stream, const char *path);

/* Keeps the stream open, so that its reader gets every window before the end of the file. */
bool stream_write(struct stream *stream, const char *path, const struct sample_log *log,
                  enum profile_format format, const char *event);
void stream_close(struct stream *stream);
