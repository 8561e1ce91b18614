#include "agent/threads/scheduler.h"

#include "support/small_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *read_file(pid_t tid, const char *name, char *text, size_t capacity) {
    (void)snprintf(text, capacity, "/proc/self/task/%d/%s", tid, name);
    small_file_read(text, text, capacity);
    return text;
}

struct turns scheduler_turns(pid_t tid) {
    char text[128];
    char *rest = strchr(read_file(tid, "schedstat", text, sizeof text), ' ');
    if (!rest)
        return (struct turns){0};
    int64_t delay = strtoll(rest, &rest, 10);
    return (struct turns){strtol(rest, NULL, 10), delay};
}

long scheduler_sleeps(pid_t tid) {
    static const char key[] = "\nvoluntary_ctxt_switches:";
    char text[8192];
    const char *line = strstr(read_file(tid, "status", text, sizeof text), key);
    return line ? strtol(line + sizeof key - 1, NULL, 10) : -1;
}

/* The letter that ps shows, or 0. */
static char state_of(pid_t tid) {
    char text[128];
    const char *name_end = strrchr(read_file(tid, "stat", text, sizeof text), ')');
    return name_end && name_end[1] ? name_end[2] : '\0';
}

bool scheduler_is_blocked(pid_t tid) {
    char state = state_of(tid);
    return state == 'S' || state == 'D';
}

bool scheduler_is_asleep(pid_t tid) {
    return state_of(tid) == 'S';
}
