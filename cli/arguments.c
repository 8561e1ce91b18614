#include "cli/command.h"

#include "cli/report.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_OPTIONS = 64,
    FIRST_LONG_CODE = 256,
};

/* A command's options, as getopt_long() wants them. */
struct option_table {
    const struct command_option *options[MAX_OPTIONS];
    struct option long_options[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 3];
    int count;
};

static const struct command_option help_option[] = {{"help", 'h', NULL, NULL}, {0}};

static void add_options(struct option_table *table, const struct command_option *option) {
    for (; option && option->name && table->count < MAX_OPTIONS; option++) {
        table->options[table->count] = option;
        table->long_options[table->count] =
            (struct option){option->name, option->argument ? required_argument : no_argument, NULL,
                            FIRST_LONG_CODE + table->count};
        table->count++;
        char *end = strchr(table->letters, '\0');
        end[0] = option->letter;
        end[1] = option->letter && option->argument ? ':' : '\0';
    }
}

static const struct command_option *find_option(const struct option_table *table, int code) {
    for (int i = 0; code != 0 && i < MAX_OPTIONS && table->options[i]; i++)
        if (code == FIRST_LONG_CODE + i || code == table->options[i]->letter)
            return table->options[i];
    return NULL;
}

static int report_bad_option(const struct arguments *arguments, const struct command_option *known,
                             const char *word) {
    if (known && known->argument)
        return usage_error(arguments, "--%s needs a value: %s", known->name, known->argument);
    if (known)
        return usage_error(arguments, "--%s takes no value", known->name);
    if (optopt)
        return usage_error(arguments, "unknown option '-%c'", optopt);
    return usage_error(arguments, "unknown option '%s'", word);
}

static int parse(struct arguments *arguments, int argc, char **argv) {
    const struct command *command = arguments->command;
    struct option_table table = {.letters = {command->runs_a_program ? '+' : '\0'}};
    add_options(&table, help_option);
    add_options(&table, command->options);
    add_options(&table, command->shared_options);
    optind = 0;
    opterr = 0;
    for (int code;
         (code = getopt_long(argc, argv, table.letters, table.long_options, NULL)) >= 0;) {
        const struct command_option *option = find_option(&table, code);
        if (!option)
            return report_bad_option(arguments, find_option(&table, optopt), argv[optind - 1]);
        size_t count = arguments->given_count + 1;
        struct given_option *given = reallocarray(arguments->given, count, sizeof *given);
        if (!given)
            return report_failure("out of memory");
        given[count - 1] = (struct given_option){option, option->argument ? optarg : ""};
        arguments->given = given;
        arguments->given_count = count;
    }
    arguments->operands = argv + optind;
    arguments->operand_count = argc - optind;
    return STATUS_SUCCESS;
}

int command_run(const struct command *command, int argc, char **argv) {
    struct arguments arguments = {.command = command};
    int status = parse(&arguments, argc, argv);
    if (status == STATUS_SUCCESS && arguments_has(&arguments, "help"))
        command_print_help(command, stdout);
    else if (status == STATUS_SUCCESS)
        status = command->run(&arguments);
    free(arguments.given);
    return status;
}

const char *arguments_next(const struct arguments *arguments, const char *name, size_t *cursor) {
    while (*cursor < arguments->given_count) {
        const struct given_option *given = &arguments->given[(*cursor)++];
        if (strcmp(given->option->name, name) == 0)
            return given->value;
    }
    return NULL;
}

const char *arguments_value(const struct arguments *arguments, const char *name) {
    const char *last = NULL;
    size_t cursor = 0;
    for (const char *value; (value = arguments_next(arguments, name, &cursor));)
        last = value;
    return last;
}

bool arguments_has(const struct arguments *arguments, const char *name) {
    return arguments_value(arguments, name) != NULL;
}

int usage_error(const struct arguments *arguments, const char *format, ...) {
    va_list values;
    va_start(values, format);
    report_list(format, values);
    va_end(values);
    const struct command *command = arguments->command;
    fprintf(stderr, "Usage: sampler %s %s\nTry 'sampler %s --help'.\n", command->name,
            command->synopsis, command->name);
    return STATUS_USAGE;
}
