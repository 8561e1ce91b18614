/* The agent's messages, on standard error unless a file is given. For any thread, but not
 * signal-safe. A log that takes no more never holds a caller for long: lines are then dropped, and
 * their number is reported when it moves again. */
#pragma once

#include "support/error.h"

enum log_level {
    LOG_LEVEL_DEBUG,
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARN, /* the default */
    LOG_LEVEL_ERROR,
    LOG_LEVEL_NONE,
    LOG_LEVEL_ALWAYS, /* for an answer that the user asked for */
};

/* Appends to `path` from now on; NULL is standard error. On failure the log stays as it was. */
bool log_set_file(const char *path, struct error *error);
void log_set_level(enum log_level level);
bool log_is_enabled(enum log_level level);

/* Writes one line, `[sampler] warning: text`, whatever the text holds. Keeps errno. */
void log_message(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);

/* Information that a log file gets even at the default level, and standard error does not. */
void log_notice(const char *format, ...) PRINTF_LIKE(1, 2);

#define log_debug(...) log_message(LOG_LEVEL_DEBUG, __VA_ARGS__)
#define log_info(...) log_message(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warn(...) log_message(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_error(...) log_message(LOG_LEVEL_ERROR, __VA_ARGS__)
