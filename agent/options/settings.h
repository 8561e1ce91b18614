/* What each option does with its value. Private to this folder. */
#pragma once

#include "agent/options/options.h"

/* The options so far, and what can only be settled when all have been read. */
struct parse {
    struct options *options;
    char *interval; /* its meaning depends on the event */
    const char *retention_option;
    bool has_event;
    bool has_rate[EVENT_LIMIT];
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

/* Returns the value's index in `words`, which ends with NULL, or -1. */
int setting_choose(const char *value, const char *const *words, const char *expected,
                   struct error *error);
bool setting_read_flag(const char *value, bool *flag, struct error *error);
bool setting_read_time(const char *value, int64_t bare_unit, int64_t minimum, int64_t *time,
                       struct error *error);

/* The event that the option of this name turns on, or -1. */
int event_with_option(event_table *events, const char *name);
bool set_event_option(struct parse *parse, unsigned event, const char *value, struct error *error);
bool set_event(struct parse *parse, char *value, struct error *error);
/* Turns on the events that go with others. Fails only over `interval`. */
bool settle_events(struct parse *parse, struct error *error);

/* Explains an option that does not exist. Returns false. */
bool fail_unknown_option(event_table *events, const char *name, struct error *error);
/* The word that `text` is a misspelling of, or NULL. `words` ends with NULL. */
const char *nearest_word(const char *text, const char *const *words);
