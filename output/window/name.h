/* The names of a window's files: <UTC start>-<host>-<pid>-<instance>.<event>.<suffix>, such as
 * 20261225T140200Z-web1-4242-9f3c61d07a5be284.cpu.collapsed.gz. A file of every event has none in
 * its name. Not signal-safe. */
#pragma once

#include "support/common.h"

enum {
    WINDOW_TIME_SIZE = 32,
    WINDOW_HOST_SIZE = 65,
    WINDOW_INSTANCE_SIZE = 17,
    WINDOW_EVENT_SIZE = 17,
    WINDOW_NAME_SIZE = 176,
};

enum window_file {
    WINDOW_FINISHED,   /* .collapsed.gz */
    WINDOW_JOURNAL,    /* .journal */
    WINDOW_PARTIAL,    /* .partial: its agent is still writing it. */
    WINDOW_RECOVERING, /* .recovering: another agent is making it from the journal. */
    WINDOW_SAMPLES,    /* .samples */
};

struct window_id {
    int64_t start; /* UTC, cut to the second or, where windows share one, to the millisecond. */
    uint32_t pid;
    char host[WINDOW_HOST_SIZE];
    char instance[WINDOW_INSTANCE_SIZE];
    char event[WINDOW_EVENT_SIZE]; /* Empty for all of them. */
};

struct window_name {
    char text[WINDOW_NAME_SIZE];
};

struct window_name window_name(const struct window_id *id, enum window_file file);

/* Cut as finely as windows of that length need. */
int64_t window_start_in_name(int64_t start, int64_t loop);

/* The same window's id for another event, or for all with "". */
struct window_id window_id_for_event(const struct window_id *id, const char *event);

/* Accepts only what window_name() makes. */
bool window_name_parse(const char *name, struct window_id *id, enum window_file *file);

/* Whether the name is one of ours. An event's name may come from a file, and be a path. */
bool window_id_is_valid(const struct window_id *id, enum window_file file);

/* Replaces what a file name should not hold. */
void window_id_set_host(struct window_id *id, const char *host);

/* Orders by start; 0 for the same window and event. */
int window_id_compare(const struct window_id *a, const struct window_id *b);

/* 20261225T140200Z, or 20261225T140200.250Z if there are milliseconds. */
void window_time_format(int64_t utc, char text[WINDOW_TIME_SIZE]);
