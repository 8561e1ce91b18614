/* What each option does with its value. Private to this folder. */
#pragma once

#include "agent/options/options.h"

/* The options so far, and what can only be settled when all have been read. */
struct parse {
    struct options *options;
    char *interval; /* its meaning depends on the event */
    const char *retention_option;
    bool has_event;
    bool has_alloc_interval;
    bool has_wall_interval;
    bool has_lock_threshold;
};

enum setting_kind {
    SETTING_FLAG, /* sets the bool at `offset` */
    SETTING_TEXT, /* sets the string at `offset` */
    SETTING_LIST, /* adds to the list at `offset`, which has room for every option */
    SETTING_VALUE,
    SETTING_ACTION,
    SETTING_IGNORED, /* async-profiler's, for what happens here anyway */
};

struct setting {
    const char *name;
    enum setting_kind kind;
    enum options_action action;
    const char *example; /* of a value, if one is required */
    size_t offset;
    /* `value` is NULL if there was no `=`. */
    bool (*set)(struct parse *parse, char *value, struct error *error);
};

/* Ends with a NULL name. */
extern const struct setting settings[];

bool setting_apply(const struct setting *setting, struct parse *parse, char *value,
                   struct error *error);

/* Gives `interval` to the event that it is meant for. */
bool settle_interval(struct parse *parse, struct error *error);
