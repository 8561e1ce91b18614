/* A command of `sampler` is a description of itself, from which its arguments are parsed and its
 * help is printed. main.c lists them. */
#pragma once

#include "support/common.h"

#include <stdio.h>

enum exit_status {
    STATUS_SUCCESS = 0,
    STATUS_FAILURE = 1,
    STATUS_USAGE = 2,
};

/* A list of these ends with one that has no name. */
struct command_option {
    const char *name;     /* "output" for --output */
    char letter;          /* 'o' for -o; 0 if it has none */
    const char *argument; /* "FILE"; NULL for a switch */
    const char *help;     /* is wrapped to fit */
};

struct arguments;

struct command {
    const char *name;
    const char *synopsis; /* "PID [-d TIME] [-o OUT]" */
    const char *summary;  /* a few words, for the list of commands */
    const char *details;  /* printed as it is, so lines of at most 80 columns; may be NULL */
    const char *examples; /* the same */
    const struct command_option *options;        /* may be NULL; --help is implied */
    const struct command_option *shared_options; /* a second list; may be NULL */
    const char *const *refused_options; /* of the shared ones, left out of the help; ends in NULL */
    bool runs_a_program;                /* everything from the first operand on is an operand */
    int (*run)(const struct arguments *arguments); /* returns the exit status */
};

struct given_option {
    const struct command_option *option;
    const char *value;
};

struct arguments {
    const struct command *command;
    char **operands; /* ends in NULL */
    int operand_count;
    struct given_option *given;
    size_t given_count;
};

/* `argv[0]` is the command's name. Parses, then runs the command or prints its help. */
int command_run(const struct command *command, int argc, char **argv);
void command_print_help(const struct command *command, FILE *stream);

bool arguments_has(const struct arguments *arguments, const char *name);
/* The last value given; NULL if none. */
const char *arguments_value(const struct arguments *arguments, const char *name);
/* Each value in turn, then NULL. Start with *cursor = 0. */
const char *arguments_next(const struct arguments *arguments, const char *name, size_t *cursor);

/* Reports the mistake, points to the help and returns STATUS_USAGE. */
int usage_error(const struct arguments *arguments, const char *format, ...) PRINTF_LIKE(2, 3);
