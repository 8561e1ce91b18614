#include "output/writer.h"

#include "output/collapsed.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

enum profile_format profile_format_of_path(const char *path) {
    static const struct {
        const char *suffix;
        enum profile_format format;
    } suffixes[] = {
        {".collapsed", FORMAT_COLLAPSED}, {".collapsed.gz", FORMAT_COLLAPSED_GZIP},
        {".folded", FORMAT_COLLAPSED},    {".folded.gz", FORMAT_COLLAPSED_GZIP},
        {".txt", FORMAT_COLLAPSED},       {".txt.gz", FORMAT_COLLAPSED_GZIP},
        {".html", FORMAT_HTML},           {".pb.gz", FORMAT_PPROF},
    };
    size_t size = strlen(path);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t suffix_size = strlen(suffixes[i].suffix);
        if (size >= suffix_size && strcasecmp(path + size - suffix_size, suffixes[i].suffix) == 0)
            return suffixes[i].format;
    }
    return FORMAT_UNKNOWN;
}

bool profile_write(const struct profile *profile, enum profile_format format, struct sink *sink) {
    switch (format) {
    case FORMAT_COLLAPSED:
        return collapsed_write(profile, sink);
    case FORMAT_COLLAPSED_GZIP:
        return collapsed_write_gzip(profile, sink);
    default:
        return sink_fail(sink, ENOTSUP);
    }
}
