#include "cli/jvm/descendants.h"

#include "cli/jvm/launch.h"
#include "cli/report.h"
#include "support/clock.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    GENERATION_LIMIT = 64
};

/* 0 if there is none. */
static pid_t parent_of(pid_t pid, bool *is_java) {
    char text[128];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    FILE *file = fopen(text, "re");
    if (!file)
        return 0;
    const char *name_end = fgets(text, sizeof text, file) ? strrchr(text, ')') : NULL;
    fclose(file);
    if (!name_end || strlen(name_end) < strlen(") S 1"))
        return 0;
    *is_java = strstr(text, " (java) ") != NULL;
    return (pid_t)strtol(name_end + strlen(") S "), NULL, 10);
}

static bool is_java_under(pid_t pid, pid_t ancestor) {
    bool is_java = false;
    pid_t parent = parent_of(pid, &is_java);
    for (int i = 0; is_java && parent > 1 && parent != ancestor && i < GENERATION_LIMIT; i++)
        parent = parent_of(parent, &(bool){false});
    return is_java && parent == ancestor;
}

/* Agents are loaded before the JVM starts its threads. */
static bool has_passed_agent_loading(const struct target *target) {
    return target->kind == VM_OPENJ9 ? target_age(target) > 2 * SECOND
                                     : target_has_thread(target, "VM Thread");
}

static void check(struct missed_jvms *missed, pid_t pid) {
    for (size_t i = 0; i < missed->count; i++)
        if (missed->pids[i] == pid)
            return;
    struct target target;
    if (target_open(&target, pid, NULL) && !target_has_agent(&target) &&
        has_passed_agent_loading(&target) && target_refresh(&target, NULL) &&
        target.kind != VM_NONE && !target_has_agent(&target)) {
        if (missed->count == 0) {
            struct launch launch;
            launch_read(&launch, &target);
            snprintf(missed->first_program, sizeof missed->first_program, "%.100s", launch.program);
            launch_free(&launch);
        }
        missed->pids[missed->count++] = pid;
    }
    target_close(&target);
}

void missed_jvms_look(struct missed_jvms *missed, pid_t ancestor) {
    DIR *processes = opendir("/proc");
    if (!processes)
        return;
    for (struct dirent *entry; missed->count < MISSED_JVM_LIMIT && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && is_java_under(pid, ancestor))
            check(missed, pid);
    }
    closedir(processes);
}

void missed_jvms_report(const struct missed_jvms *missed) {
    if (missed->count > 0)
        report("missed at least %zu JVM%s that the command started without passing "
               "JAVA_TOOL_OPTIONS on, such as %d (%s)",
               missed->count, missed->count > 1 ? "s" : "", missed->pids[0], missed->first_program);
}
