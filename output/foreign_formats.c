#include "output/foreign_formats.h"

#include <string.h>

#define MAGIC(bytes) bytes, sizeof(bytes) - 1
#define LEGACY(kind)                                                                               \
    "it is a " kind " profile in pprof's legacy format; convert it with "                          \
    "'go tool pprof -proto FILE > profile.pb.gz'"
#define WEB_PAGE "it is a web page; give the profile that it was made from"

static const struct {
    const char *magic;
    size_t size;
    const char *advice;
} formats[] = {
    {MAGIC("\x1f\x8b"), "it is gzipped twice; unpack it once"},
    {MAGIC("PK\3\4"), "it is a zip archive; unpack it first"},
    {MAGIC("\x28\xb5\x2f\xfd"), "it is compressed with zstd; unpack it first"},
    {MAGIC("\3757zXZ"), "it is compressed with xz; unpack it first"},
    {MAGIC("BZh91AY"), "it is compressed with bzip2; unpack it first"},
    {MAGIC("FLR\0"), "it is a JFR recording; convert it with async-profiler's converter, as in "
                     "'jfrconv -o collapsed FILE profile.collapsed'"},
    {MAGIC("PERFILE2"), "it is perf's own data; convert it with stackcollapse-perf.pl first"},
    {MAGIC("<!DOCTYPE"), WEB_PAGE},
    {MAGIC("<!doctype"), WEB_PAGE},
    /* The words 0 and 3, of either size and in either byte order. */
    {MAGIC("\0\0\0\0\3\0\0\0"), LEGACY("CPU")},
    {MAGIC("\0\0\0\0\0\0\0\3"), LEGACY("CPU")},
    {MAGIC("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), LEGACY("CPU")},
    {MAGIC("\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\3"), LEGACY("CPU")},
    {MAGIC("heap profile:"), LEGACY("heap")},
    {MAGIC("--- heapz "), LEGACY("heap")},
    {MAGIC("--- contention"), LEGACY("contention")},
    {MAGIC("--- mutex:"), LEGACY("contention")},
    {MAGIC("--- threadz "), LEGACY("thread")},
};

/* Where the number that ends the first line begins, if that line reads as a stack; or NULL. */
static const char *find_first_count(const char *head, size_t size) {
    const char *end = memchr(head, '\n', size);
    if (!end || memchr(head, '\0', (size_t)(end - head)))
        return NULL;
    end -= end > head && end[-1] == '\r';
    const char *count = end;
    while (count > head && count[-1] >= '0' && count[-1] <= '9')
        count--;
    return count < end && count > head && count[-1] == ' ' ? count : NULL;
}

const char *foreign_format_advice(const char *head, size_t size) {
    static const char total[] = " profile: total ";
    const char *count = find_first_count(head, size);
    /* Go's `goroutine profile: total 7` is no stack, but a first frame may begin like a magic. */
    if (count) {
        const char *space = memchr(head, ' ', size);
        bool is_go = space + strlen(total) == count && memcmp(space, total, strlen(total)) == 0;
        return is_go ? LEGACY("Go") : NULL;
    }
    /* OTLP begins as pprof does, but each resource has this attribute. */
    if (size > 0 && head[0] == '\n' && memmem(head, size, MAGIC("\n\14service.name\22")))
        return "it is OTLP, which sampler only writes; give the profile that it was made from";
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (size >= formats[i].size && memcmp(head, formats[i].magic, formats[i].size) == 0)
            return formats[i].advice;
    return NULL;
}
