#include "cli/command.h"

#include <string.h>

enum {
    HELP_COLUMN = 26,
    LAST_COLUMN = 80,
};

static void print_wrapped(const char *text, int column, FILE *stream) {
    for (; *text; text += strspn(text, " ")) {
        int size = (int)strcspn(text, " ");
        if (column + 1 + size > LAST_COLUMN) {
            fputc('\n', stream);
            column = 0;
        }
        int gap = column < HELP_COLUMN ? HELP_COLUMN - column : 1;
        column += fprintf(stream, "%*s%.*s", gap, "", size, text);
        text += size;
    }
    fputc('\n', stream);
}

static bool is_listed(const char *name, const char *const *names) {
    while (names && *names && strcmp(*names, name) != 0)
        names++;
    return names && *names;
}

static void print_options(const struct command_option *option, const char *const *left_out,
                          FILE *stream) {
    for (; option && option->name; option++) {
        if (is_listed(option->name, left_out))
            continue;
        int column =
            option->letter ? fprintf(stream, "  -%c, ", option->letter) : fprintf(stream, "      ");
        column +=
            fprintf(stream, "--%s %s", option->name, option->argument ? option->argument : "");
        if (column >= HELP_COLUMN - 1) {
            fputc('\n', stream);
            column = 0;
        }
        print_wrapped(option->help, column, stream);
    }
}

static void print_block(const char *heading, const char *text, FILE *stream) {
    if (text && *text)
        fprintf(stream, "\n%s%s%s", heading, text, text[strlen(text) - 1] == '\n' ? "" : "\n");
}

void command_print_help(const struct command *command, FILE *stream) {
    static const struct command_option help[] = {{"help", 'h', NULL, "Show this help"}, {0}};
    fprintf(stream, "Usage: sampler %s %s\n", command->name, command->synopsis);
    print_block("", command->details ? command->details : command->summary, stream);
    fputs("\nOptions:\n", stream);
    print_options(command->options, NULL, stream);
    print_options(command->shared_options, command->refused_options, stream);
    print_options(help, NULL, stream);
    print_block("Examples:\n", command->examples, stream);
}
