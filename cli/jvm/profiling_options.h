/* The command-line options that `run` and `record` share, and the agent's options that they stand
 * for. Which events exist is left to the agent. */
#pragma once

#include "cli/command.h"
#include "support/buffer.h"

#define EVENT_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"

extern const struct command_option profiling_option_list[];

struct profiling_options {
    const char *output;      /* NULL for the default */
    struct buffer for_agent; /* each is followed by a comma */
    struct buffer events;    /* the names given with -e, each followed by a comma */
};

/* Returns an exit status, having reported any mistake. Free `options` whatever the result. */
int profiling_options_read(struct profiling_options *options, const struct arguments *arguments);
void profiling_options_free(struct profiling_options *options);

/* Appends all of the agent's options for a session that writes one window into `folder`. */
void profiling_options_format(const struct profiling_options *options, const char *folder,
                              struct buffer *text);

bool is_standard_output(const char *output);
