/* The agent's options. Times are nanoseconds, sizes are bytes. Not signal-safe. */
#pragma once

#include "agent/base/log.h"
#include "agent/options/event_type.h"
#include "support/error.h"

enum options_action {
    ACTION_START,
    ACTION_STANDBY, /* get ready, and start no session */
    ACTION_STOP,    /* on attach: stop every session */
    ACTION_STATUS,  /* on attach: log each session's health */
    ACTION_CONNECT, /* on attach: serve the `sampler` command that waits at `connect` */
    ACTION_HELP,
    ACTION_VERSION,
};

enum cstack_mode {
    CSTACK_MIXED,
    CSTACK_VMX,
    CSTACK_NO,
};

enum backend_choice {
    BACKEND_AUTO,
    BACKEND_HOTSPOT,
    BACKEND_PORTABLE,
    BACKEND_OPENJ9,
    BACKEND_ASYNC,
};

/* The options that change how frames are named. */
struct naming_style {
    bool annotate; /* ann */
    bool lines;
    bool signatures; /* sig */
    bool dotted;     /* dot */
    bool simple;
    bool library; /* lib */
    bool raw;
    bool no_hidden;
};

struct option_list {
    const char **items;
    size_t count;
};

struct option_tag {
    const char *key;
    const char *value;
};

/* Every default is filled in. Strings are NULL when not given, and live until options_free(). */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by topic; one for each session
struct options {
    enum options_action action;
    const char *text; /* as given */

    /* Exactly one of `file` and `dir` is set. Patterns are not expanded. */
    const char *file;
    const char *dir;
    bool file_is_default;
    bool collapsed;    /* a file whose suffix names no format is collapsed text, not an error */
    bool jfr;          /* the default file is JFR, and any other must be */
    int64_t loop;      /* 0 for one profile; never 0 with `dir` */
    uint64_t max_size; /* 0 for no limit */
    int64_t max_age;   /* 0 for no limit */
    int64_t timeout;   /* 0 for none */

    bool times; /* every sample is kept: not turned off, and the output can hold them */

    event_table *event_type;
    struct event_choice events[EVENT_LIMIT]; /* at least one is on */

    enum cstack_mode cstack;
    uint32_t depth;
    bool threads;
    bool kernel_frames;
    struct naming_style naming;
    struct option_list include, exclude; /* for glob_match_frame() */

    const char *service;
    struct option_tag *tags; /* keys are distinct */
    size_t tag_count;

    enum backend_choice backend;
    uint64_t memory_limit;
    double cpu_limit; /* above 0, and up to 1, which is no limit */
    int signal;       /* 0 leaves the choice to the agent */
    const char *log;
    enum log_level log_level;
    bool log_level_is_given;
    bool strict;
    bool no_control;
    const char *connect;

    char *storage;
};

/* `text` may be NULL. On failure `error` names the first wrong option, and there is nothing to
 * free, but `strict` and `log_level` still hold what the text says, wherever they stand in it. */
bool options_parse(const char *text, event_table *events, struct options *options,
                   struct error *error);
void options_free(struct options *options);

/* Whether the event is on, and has samples of its own. */
static inline bool options_record_event(const struct options *options, unsigned event) {
    return options->events[event].is_on && !options->event_type(event)->adds_kernel_frames;
}

/* Applies `log` and `loglevel` to the process's log, if they are given. */
bool options_open_log(const struct options *options, struct error *error);

/* Both end in a newline. */
void options_help(event_table *events, struct buffer *text);
const char *options_version(void);
