/* How a JVM was launched, found out without asking it. */
#pragma once

#include "cli/jvm/target.h"

struct launch {
    struct buffer options;   /* each ends in a NUL, in the order in which they take effect */
    struct buffer perf_data; /* empty if the JVM publishes none */
    char program[1024];      /* the main class or jar, and its arguments */
    char version[64];        /* empty if unknown */
};

/* Fills in what can be found. */
void launch_read(struct launch *launch, const struct target *target);
void launch_free(struct launch *launch);

/* What follows `prefix` in the last option that starts with it, or NULL. */
const char *launch_option(const struct launch *launch, const char *prefix);

/* Whether -XX:+NAME is in effect. */
bool launch_has_flag(const struct launch *launch, const char *name);

bool launch_counter(const struct launch *launch, const char *name, char *value, size_t size);
