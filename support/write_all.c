#include "support/write_all.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    AT_POSITION = -1
};

bool write_all_at(int descriptor, const void *bytes, size_t size, off_t offset) {
    for (size_t done = 0; done < size;) {
        const char *rest = (const char *)bytes + done;
        ssize_t written = offset == AT_POSITION
                              ? write(descriptor, rest, size - done)
                              : pwrite(descriptor, rest, size - done, offset + (off_t)done);
        if (written > 0) {
            done += (size_t)written;
        } else if (written == 0) {
            errno = ENOSPC;
            return false;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

bool write_all(int descriptor, const void *bytes, size_t size) {
    return write_all_at(descriptor, bytes, size, AT_POSITION);
}
