/* The files that a command's operands stand for, and the logs in them. A window can be there in
 * several forms: as its .samples, as a collapsed file for each event, and as a journal. */
#pragma once

#include "cli/profiles/query/time_range.h"
#include "output/reader.h"
#include "output/samples/sample_log.h"
#include "output/window/folder.h"

#include <stdio.h>

struct input {
    char *path;
    const char *folder; /* the operand that it was found in; NULL if it is one itself */
    size_t position;    /* as it was given */
    bool is_window;     /* by its name, which `window` then holds */
    bool is_among_windows;
    struct window_entry window;

    int64_t start;          /* no log in it starts earlier; 0 if unknown */
    int64_t next_start;     /* of its process's next window; 0 if there is none */
    struct input *next_log; /* the next of those windows that can have times */

    /* What reading ahead has found. */
    bool is_scouted;
    bool is_unordered;         /* its logs are not in order of time */
    struct time_range scouted; /* the start of its last log, and the latest end */
    struct sample_log *kept;
    FILE *spool;
};

struct input_list {
    struct input *inputs;
    size_t count;
    size_t capacity;
    size_t kept_bytes;
};

/* Adds a file, `-`, or the profiles in a folder other than `output`, which may be NULL. */
bool input_list_add(struct input_list *list, const char *operand, const char *output,
                    struct error *error);
/* Sorts by `start`, and the forms of a window from the fullest down, and links each process's
 * windows. Inputs of unknown start go last, as they were given. False without memory. */
bool input_list_order(struct input_list *list);
void input_list_free(struct input_list *list);

/* Passes the input to log_read(), with its name and descriptor filled in. A window that retention
 * has deleted since the listing is replaced by what is left of it, which may be nothing. */
bool input_read(struct input_list *list, struct input *input, struct reading reading,
                struct error *error);
/* Reads the collapsed files of a folder's .samples file instead. False unless all could be read. */
bool input_read_sums(const struct input *input, struct reading reading);
/* Whether the reading's `wants` can refuse this log without losing the others of the input. */
bool input_can_skip(const struct input *input, const struct metadata *header);
/* Holds the input's only log, in place of any other, for its next reading. `log` may be NULL. */
void input_keep(struct input_list *list, struct input *input, struct sample_log *log);

const char *input_name(const struct input *input);
bool input_is_journal(const struct input *input);
/* A window's collapsed file, or a journal of the kind that has no times. */
bool input_has_one_event(const struct input *input);
/* A merge that was saved among the windows that it sums. */
bool input_is_stray_merge(const struct input *input, const struct metadata *log);
bool inputs_are_one_window(const struct input *a, const struct input *b);
/* False for a pipe, until input_spool() has copied it to a temporary file. */
bool input_can_be_reread(const struct input *input);
bool input_spool(struct input *input, struct error *error);

bool is_same_file(const char *path, const char *other);
