/* Preloaded, gives the agent a disk and a clock that go wrong on request, without privileges.
 * A fault lasts while a file with its name is in the folder that $FAULTS names. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

static bool is_on(const char *fault) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("FAULTS"), fault);
    return access(path, F_OK) == 0;
}

static bool disk_fails(bool needs_space) {
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    if (strcmp(thread, "sampler-store") != 0)
        return false;
    while (is_on("stalled"))
        syscall(SYS_ppoll, NULL, 0, &(struct timespec){.tv_sec = 3}, NULL, 0);
    int failure = is_on("read-only") ? EROFS : needs_space && is_on("full") ? ENOSPC : 0;
    errno = failure;
    return failure != 0;
}

EXPORTED int openat(int folder, const char *name, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    if ((flags & O_ACCMODE) != O_RDONLY && disk_fails(false))
        return -1;
    return (int)syscall(SYS_openat, folder, name, flags, mode);
}

EXPORTED ssize_t write(int file, const void *bytes, size_t size) {
    return file > STDERR_FILENO && disk_fails(true) ? -1 : syscall(SYS_write, file, bytes, size);
}

EXPORTED ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset) {
    return disk_fails(true) ? -1 : syscall(SYS_pwrite64, file, bytes, size, offset);
}

EXPORTED int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME)
        time->tv_sec += is_on("clock-ahead") ? 3600 : is_on("clock-behind") ? -3 : 0;
    return result;
}
