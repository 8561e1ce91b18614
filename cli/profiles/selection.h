/* The options that all commands that read profiles share. */
#pragma once

#include "cli/command.h"
#include "cli/profiles/time_range.h"

#define INPUT_HELP                                                                                 \
    "INPUT is any mix of files, window folders and - for standard input. Files are\n"              \
    "collapsed stacks or pprof, plain or gzipped, or an agent's journal.\n"

extern const struct command_option selection_options[];

struct selection {
    const struct arguments *arguments; /* has --include, --exclude and --label */
    struct time_request times;
    const char *event; /* NULL if not given */
    bool as_time;
};

/* Reports a mistake, and returns the exit status. */
int selection_parse(const struct arguments *arguments, struct selection *selection);
/* Leaves `moment` alone if the option is not given. */
int selection_parse_moment(const struct selection *selection, const char *option,
                           struct moment *moment);
