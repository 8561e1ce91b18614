#include "output/atomic_file.h"

#include "support/clock.h"
#include "support/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int create_temporary(struct atomic_file *file) {
    const char *slash = strrchr(file->target, '/');
    int folder_size = slash ? (int)(slash + 1 - file->target) : 0;
    uint64_t unique = hash_word((uint64_t)clock_now(CLOCK_REALTIME)) ^ (uint64_t)getpid();
    if (snprintf(file->temporary, PATH_MAX, "%.*s.sampler-%016" PRIx64 ".tmp", folder_size,
                 file->target, unique) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    return open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static int open_destination(struct atomic_file *file) {
    struct stat status;
    bool exists = stat(file->path, &status) == 0;
    if (!exists && errno != ENOENT)
        return -1;
    if (exists && !S_ISREG(status.st_mode))
        return open(file->path, O_WRONLY | O_CLOEXEC);
    if (!exists || !realpath(file->path, file->target))
        snprintf(file->target, PATH_MAX, "%s", file->path);
    int descriptor = create_temporary(file);
    if (descriptor >= 0 && exists)
        fchmod(descriptor, status.st_mode & ACCESSPERMS);
    return descriptor;
}

bool atomic_file_open(struct atomic_file *file, const char *path, struct error *error) {
    file->path = path;
    file->temporary[0] = '\0';
    file->sink = sink_to_descriptor(open_destination(file));
    return file->sink.descriptor >= 0 || fail(error, "cannot write %s: %s", path, strerror(errno));
}

bool atomic_file_commit(struct atomic_file *file, struct error *error) {
    struct sink *sink = &file->sink;
    if (close(sink->descriptor) != 0)
        sink_fail(sink, errno);
    if (*file->temporary && !sink->failure && rename(file->temporary, file->target) != 0)
        sink_fail(sink, errno);
    if (*file->temporary && sink->failure)
        unlink(file->temporary);
    return !sink->failure ||
           fail(error, "cannot write %s: %s", file->path, strerror(sink->failure));
}

void atomic_file_discard(struct atomic_file *file) {
    sink_fail(&file->sink, ECANCELED);
    atomic_file_commit(file, NULL);
}
