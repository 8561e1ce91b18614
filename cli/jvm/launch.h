/* How a JVM was launched, found out without asking it. Its files are parsed in a sandbox. */
#pragma once

#include "cli/jvm/target.h"

/* What HotSpot publishes in its hsperfdata file. */
enum launch_counter {
    COUNTER_VERSION,
    COUNTER_CREATION_END,
    COUNTER_CAPABILITIES,
    COUNTER_VM_ARGUMENTS,
};

struct launch {
    struct buffer options;  /* each ends in a NUL, in the order in which they take effect */
    struct buffer counters; /* each ends in a NUL; empty if the JVM publishes none */
    char program[1024];     /* the main class or jar, and its arguments */
    char version[64];       /* empty if unknown */
};

/* Fills in what can be found. */
void launch_read(struct launch *launch, const struct target *target);
void launch_free(struct launch *launch);

/* What follows `prefix` in the last option that starts with it, or NULL. */
const char *launch_option(const struct launch *launch, const char *prefix);

/* Whether -XX:+NAME is in effect. */
bool launch_has_flag(const struct launch *launch, const char *name);

/* Where HotSpot keeps its attach socket and its counters. Valid as long as `launch`. */
const char *launch_temporary_folder(const struct launch *launch);

/* NULL if it is missing or empty. */
const char *launch_counter(const struct launch *launch, enum launch_counter counter);
