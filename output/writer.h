/* Writes a profile in any format. Not signal-safe. */
#pragma once

#include "output/profile.h"
#include "output/sink.h"

enum profile_format {
    FORMAT_UNKNOWN,
    FORMAT_COLLAPSED,
    FORMAT_COLLAPSED_GZIP,
    FORMAT_HTML,
    FORMAT_PPROF,
    FORMAT_SAMPLES,
    FORMAT_JFR,
    FORMAT_OTLP,
};

/* For messages. */
#define PROFILE_SUFFIXES                                                                           \
    ".collapsed, .folded or .txt (each with an optional .gz), .html, .pb.gz, .samples, .jfr or "   \
    ".otlp"

enum profile_format profile_format_of_path(const char *path);

/* Only reads the profile. On failure `sink->failure` says why: ENOMEM, or what the sink said. */
bool profile_write(const struct profile *profile, enum profile_format format, struct sink *sink);

/* Whether profile_write_file() can be expected to work, so that a mistake shows before the work. */
bool profile_check_path(const char *path, struct error *error);

/* In the format of the path's suffix. The file appears under its name only when whole. */
bool profile_write_file(const struct profile *profile, const char *path, struct error *error);
