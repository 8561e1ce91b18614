/* What `top` and `diff` count by, and the names of the groups that frames and threads fall in. */
#pragma once

#include "cli/profiles/query/selection.h"

enum group_by {
    /* Each frame of a stack is in a group. */
    BY_METHOD,
    BY_APP, /* methods, but only down to the application's innermost one */
    BY_LINE,
    BY_CLASS,
    BY_PACKAGE,
    /* Each row is in one. */
    BY_THREAD,
    BY_POOL,
    BY_STATE,
    BY_SPAN,
    BY_LABEL,
};

#define NO_APP_GROUP "[no application frame]"

struct grouping {
    enum group_by by;
    const char *label_key;
    const struct arguments *arguments; /* has --app */
    bool has_lines;
    bool is_comparable; /* names lose what differs between two runs */
};

// clang-format off
#define GROUPING_OPTIONS                                                                           \
    {"by", 0, "WHAT", "method, line, class, package, thread, pool, state, span, label:KEY, or "    \
     "app, which counts all that the application's methods call in the JDK and the JVM as theirs"},\
    {"app", 0, "GLOB", "What the application is, such as 'com/acme/*'; by default all Java code "  \
     "but the JDK's. Implies --by app. May be repeated"}
// clang-format on

/* Adds what the grouping needs to the selection. Reports a mistake, and returns the exit status. */
int grouping_parse(struct selection *selection, struct grouping *grouping);
const char *grouping_name(const struct grouping *grouping);
/* In capitals, for a table. */
void grouping_print_heading(const struct grouping *grouping);

static inline bool groups_frames(const struct grouping *grouping) {
    return grouping->by < BY_THREAD;
}

/* Turns a frame's name, without line or annotation, into its group's, but for the line. */
void group_name_of_frame(const struct grouping *grouping, enum profile_kind kind,
                         struct buffer *name);
/* Appends the name with a `*` for each number, which makes it a pattern for --thread. */
void group_name_of_pool(const char *thread, struct buffer *name);

bool is_jdk_method(const char *name);
bool is_application_frame(const struct grouping *grouping, enum profile_kind kind,
                          const char *name);

/* A copy without what differs between two runs of one program: lines, annotations, thread ids, and
 * the counters and addresses in generated names. NULL without memory. */
struct profile *profile_comparable_copy(const struct profile *source, bool keeps_lines);
