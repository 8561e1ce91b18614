#include "output/writer.h"

#include "output/atomic_file.h"
#include "output/collapsed.h"
#include "output/html/html.h"
#include "output/log_writer.h"
#include "output/pprof.h"
#include "output/samples/fold.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum profile_format profile_format_of_path(const char *path) {
    static const struct {
        const char *suffix;
        enum profile_format format;
    } suffixes[] = {
        {".collapsed", FORMAT_COLLAPSED}, {".collapsed.gz", FORMAT_COLLAPSED_GZIP},
        {".folded", FORMAT_COLLAPSED},    {".folded.gz", FORMAT_COLLAPSED_GZIP},
        {".txt", FORMAT_COLLAPSED},       {".txt.gz", FORMAT_COLLAPSED_GZIP},
        {".html", FORMAT_HTML},           {".pb.gz", FORMAT_PPROF},
        {".samples", FORMAT_SAMPLES},     {".jfr", FORMAT_JFR},
        {".otlp", FORMAT_OTLP},
    };
    size_t size = strlen(path);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t suffix_size = strlen(suffixes[i].suffix);
        if (size >= suffix_size && strcasecmp(path + size - suffix_size, suffixes[i].suffix) == 0)
            return suffixes[i].format;
    }
    return FORMAT_UNKNOWN;
}

static bool write_page(const struct profile *profile, struct sink *sink) {
    struct buffer page = {0};
    if (html_write(&(struct html_page){.profile = profile}, &page, NULL))
        sink_write(sink, page.data, page.size);
    else
        sink_fail(sink, ENOMEM);
    buffer_free(&page);
    return !sink->failure;
}

static bool write_as_log(const struct profile *profile, enum profile_format format,
                         struct sink *sink) {
    struct sample_log *log = lift_profile(profile);
    bool is_written = log ? log_write(log, format, "", sink) : sink_fail(sink, ENOMEM);
    sample_log_destroy(log);
    return is_written;
}

bool profile_write(const struct profile *profile, enum profile_format format, struct sink *sink) {
    switch (format) {
    case FORMAT_COLLAPSED:
        return collapsed_write(profile, sink);
    case FORMAT_COLLAPSED_GZIP:
        return collapsed_write_gzip(profile, sink);
    case FORMAT_HTML:
        return write_page(profile, sink);
    case FORMAT_PPROF:
        return pprof_write(profile, NULL, sink);
    case FORMAT_SAMPLES:
    case FORMAT_JFR:
    case FORMAT_OTLP:
        return write_as_log(profile, format, sink);
    default:
        return sink_fail(sink, EINVAL);
    }
}

static bool check_suffix(const char *path, struct error *error) {
    return profile_format_of_path(path) != FORMAT_UNKNOWN ||
           fail(error, "cannot tell the format of %s; end its name with " PROFILE_SUFFIXES, path);
}

bool profile_check_path(const char *path, struct error *error) {
    if (!check_suffix(path, error))
        return false;
    /* To open a pipe would end its reader's input. */
    struct stat status;
    if (stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return true;
    struct atomic_file file;
    if (!atomic_file_open(&file, path, error))
        return false;
    atomic_file_discard(&file);
    return true;
}

bool profile_write_file(const struct profile *profile, const char *path, struct error *error) {
    struct atomic_file file;
    if (!check_suffix(path, error) || !atomic_file_open(&file, path, error))
        return false;
    profile_write(profile, profile_format_of_path(path), &file.sink);
    return atomic_file_commit(&file, error);
}
