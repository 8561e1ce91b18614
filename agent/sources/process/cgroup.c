/* The process's `cgroup` file names its place in the hierarchy that controls CPU time, and
 * `mountinfo` says where that part of the hierarchy can be seen, which differs in a container. */
#include "agent/sources/process/cgroup.h"

#include "support/clock.h"
#include "support/small_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct search {
    char path[PATH_MAX]; /* in the hierarchy */
    bool is_v1;
    struct cgroup *cgroup;
};

/* True ends the search. */
typedef bool line_visitor(struct search *search, char *line);

static void visit_lines(const char *folder, const char *name, line_visitor *visit,
                        struct search *search) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        if (visit(search, line))
            break;
    }
    free(line);
    (void)fclose(file);
}

static bool lists_cpu(char *list) {
    for (const char *item; (item = strsep(&list, ","));) {
        if (strcmp(item, "cpu") == 0)
            return true;
    }
    return false;
}

/* "4:cpu,cpuacct:/path" or "0::/path". Where there are both, v1 has the controller. */
static bool visit_membership(struct search *search, char *line) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line)
        return false;
    bool is_v2 = !controllers[0];
    search->is_v1 = lists_cpu(controllers);
    if (is_v2 || search->is_v1)
        (void)snprintf(search->path, sizeof search->path, "%s", line);
    return search->is_v1;
}

/* The kernel writes a space or a backslash as a backslash and three octal digits. */
static char *unescape(char *path) {
    for (char *at = path; (at = strchr(at, '\\')) && strspn(at + 1, "01234567") >= 3; at++) {
        *at = (char)((at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0'));
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
    return path;
}

/* What is left of `path` below `root`; NULL if it is elsewhere. */
static const char *below(const char *path, const char *root) {
    size_t size = strcmp(root, "/") == 0 ? 0 : strlen(root);
    return strncmp(path, root, size) == 0 && (!path[size] || path[size] == '/') ? path + size
                                                                                : NULL;
}

static bool try_file(struct cgroup *cgroup, const char *mount, const char *path, const char *name) {
    int size = snprintf(cgroup->statistics, PATH_MAX, "%s%s/%s", mount, path, name);
    if (size >= PATH_MAX || cgroup_throttled_time(cgroup) < 0)
        cgroup->statistics[0] = '\0';
    return cgroup->statistics[0];
}

/* "ID PARENT DEVICE ROOT MOUNT OPTIONS... - TYPE SOURCE OPTIONS" */
static bool visit_mount(struct search *search, char *line) {
    char *rest = strstr(line, search->is_v1 ? " - cgroup " : " - cgroup2 ");
    if (!rest || (search->is_v1 && !lists_cpu(strrchr(rest, ' ') + 1)))
        return false;
    for (int skipped = 0; skipped < 3; skipped++)
        strsep(&line, " ");
    char *root = strsep(&line, " "), *mount = strsep(&line, " ");
    const char *path = mount ? below(search->path, unescape(root)) : NULL;
    /* Since Linux 6.6, the first also counts what the quotas of the groups above have cost. */
    return path && (try_file(search->cgroup, unescape(mount), path, "cpu.stat.local") ||
                    try_file(search->cgroup, mount, path, "cpu.stat"));
}

void cgroup_find(struct cgroup *cgroup, const char *process) {
    struct search search = {.cgroup = cgroup};
    cgroup->statistics[0] = '\0';
    visit_lines(process, "cgroup", visit_membership, &search);
    if (search.path[0])
        visit_lines(process, "mountinfo", visit_mount, &search);
}

int64_t cgroup_throttled_time(const struct cgroup *cgroup) {
    static const struct {
        const char *key;
        int64_t unit;
    } versions[] = {{"throttled_time ", 1}, {"throttled_usec ", MICROSECOND}};
    char text[1024];
    if (!cgroup->statistics[0] || !small_file_read(cgroup->statistics, text, sizeof text))
        return -1;
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        const char *line = strstr(text, versions[i].key);
        int64_t count = line ? strtoll(line + strlen(versions[i].key), NULL, 10) : -1;
        if (count >= 0 && count <= INT64_MAX / versions[i].unit)
            return count * versions[i].unit;
    }
    return -1;
}
