#include "output/sink.h"

#include "support/write_all.h"

#include <errno.h>

static int write_to_descriptor(struct sink *sink, const void *bytes, size_t size) {
    return write_all(sink->descriptor, bytes, size) ? 0 : errno;
}

static int write_to_buffer(struct sink *sink, const void *bytes, size_t size) {
    struct buffer *buffer = sink->context;
    buffer_append(buffer, bytes, size);
    return buffer->failed ? ENOMEM : 0;
}

struct sink sink_to_descriptor(int descriptor) {
    return (struct sink){.write = write_to_descriptor, .descriptor = descriptor};
}

struct sink sink_to_buffer(struct buffer *buffer) {
    return (struct sink){.write = write_to_buffer, .context = buffer, .descriptor = -1};
}

bool sink_write(struct sink *sink, const void *bytes, size_t size) {
    if (!sink->failure && size > 0)
        sink->failure = sink->write(sink, bytes, size);
    return !sink->failure;
}

bool sink_fail(struct sink *sink, int failure) {
    if (!sink->failure)
        sink->failure = failure;
    return !sink->failure;
}
