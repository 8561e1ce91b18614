/* The options that all commands that read profiles share. */
#pragma once

#include "cli/command.h"
#include "cli/profiles/query/time_range.h"
#include "output/samples/sample_log.h"

#define INPUT_HELP                                                                                 \
    "INPUT is any mix of files, window folders and - for standard input. Files are\n"              \
    ".samples, collapsed stacks or pprof, plain or gzipped, or an agent's journal.\n"

enum {
    MAX_REPEATS = 30 /* of --label, and of --require */
};

/* What an option needs of an input, and not every input has. */
enum need {
    NEED_TIMES,
    NEED_WAITS,
    NEED_SPANS,
    NEED_THREADS,
    NEED_LINES,
    NEED_STATES,
    NEED_COUNT
};

extern const struct command_option selection_options[];

struct selection {
    const struct arguments *arguments; /* has the options that take patterns */
    struct time_request times;
    const char *event;     /* NULL if not given */
    bool is_foreign_event; /* not one of ours, so that plain counts cannot be of it */
    bool as_time;
    struct spelling spelling; /* asked for on top of each recording's own */
    unsigned states;          /* a bit for each that is wanted; 0 for all */
    int64_t longer_than;      /* these three are 0 if not given */
    int64_t slower_than;
    int64_t bursts;
    struct trace_id trace; /* zero if not given */
    /* For each need, the option that has it, or NULL. A command may add its own. */
    const char *needed_by[NEED_COUNT];
};

/* Reports a mistake, and returns the exit status. */
int selection_parse(const struct arguments *arguments, struct selection *selection);
/* The options that choose one event, and the check for a command that reads them all. */
extern const char *const selection_event_options[];
int selection_refuse_events(const struct arguments *arguments);
/* Leaves `moment` alone if the option is not given. */
int selection_parse_moment(const struct selection *selection, const char *option,
                           struct moment *moment);

/* Whether any option keeps some rows of the time range and not others. */
bool selection_has_filters(const struct selection *selection);
/* Appends those options as they were given. */
void selection_describe_filters(const struct selection *selection, struct buffer *text);
