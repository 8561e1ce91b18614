/* The files that a command's operands stand for. */
#pragma once

#include "output/window/folder.h"

struct input {
    char *path;
    const char *folder; /* the operand that it was found in; NULL if it is one itself */
    bool is_window;     /* by its name, which `window` then holds */
    bool is_among_windows;
    struct window_entry window;
};

struct input_list {
    struct input *inputs;
    size_t count;
    size_t capacity;
};

/* Adds a file, `-`, or the profiles in a folder other than `output`, which may be NULL. */
bool input_list_add(struct input_list *list, const char *operand, const char *output,
                    struct error *error);
void input_list_free(struct input_list *list);

/* Returns a descriptor for the caller to close, WINDOW_OPEN_FAILED, or WINDOW_OPEN_GONE if there
 * is nothing to read and nothing wrong. */
int input_open(struct input *input, struct error *error);
const char *input_name(const struct input *input);
bool input_is_journal(const struct input *input);
/* False for a pipe. */
bool input_can_be_reread(const struct input *input);

bool is_same_file(const char *path, const char *other);
