#include "cli/jvm/target_files.h"

#include "support/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    DETOUR_LIMIT = 64,
    FILE_LIMIT = 4 << 20,
    DETOUR = -2
};

/* `path` is cut up by its walk: what was walked ends at `name`, and `rest` is what is to come. */
static int take_detour(char path[PATH_MAX], const char *name, const char *link, const char *rest) {
    int kept = link[0] == '/' ? 0 : (int)(name - path);
    if (strcmp(name, "..") == 0) {
        while (kept > 0 && path[kept - 1] == '/')
            kept--;
        while (kept > 0 && path[kept - 1] != '/')
            kept--;
    }
    char next[PATH_MAX];
    if (snprintf(next, sizeof next, "%.*s/%s/%s", kept, path, link, rest) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(path, next, sizeof next);
    return DETOUR;
}

/* The kernel is given one plain name at a time. At a link or a dot name, the path is rewritten
 * without it, to be walked again from the root. */
static int walk(int root, char path[PATH_MAX]) {
    int current = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (char *name = path; current >= 0 && *(name += strspn(name, "/"));) {
        char *end = strchrnul(name, '/');
        char separator = *end;
        *end = '\0';
        char link[PATH_MAX] = "";
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
            readlinkat(current, name, link, sizeof link - 1) > 0) {
            close(current);
            return take_detour(path, name, link, separator ? end + 1 : end);
        }
        int next = openat(current, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        close(current);
        current = next;
        *end = separator;
        name = end;
    }
    return current;
}

bool target_working_folder(const struct target *target, char path[PATH_MAX]) {
    return target_read_link(target, "cwd", path, PATH_MAX);
}

int target_find(const struct target *target, const char *path) {
    char start[PATH_MAX] = "";
    char whole[PATH_MAX];
    if (path[0] != '/' && !target_working_folder(target, start))
        return -1;
    if (snprintf(whole, sizeof whole, "%s/%s", start, path) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    for (int i = 0; i < DETOUR_LIMIT; i++) {
        int found = walk(target->root, whole);
        if (found != DETOUR)
            return found;
    }
    errno = ELOOP;
    return -1;
}

struct descriptor_path descriptor_path(int descriptor, const char *suffix) {
    struct descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d%s", descriptor, suffix);
    return path;
}

/* Takes `found` over. */
static int reopen_regular(int found, int flags) {
    if (found < 0)
        return -1;
    struct stat file;
    int opened = -1;
    errno = EINVAL;
    if (fstat(found, &file) == 0 && S_ISREG(file.st_mode))
        opened = open(descriptor_path(found, "").text, flags | O_CLOEXEC | O_NONBLOCK);
    close(found);
    return opened;
}

int open_regular(int folder, const char *name, int flags) {
    return reopen_regular(openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC), flags);
}

bool target_read_file(const struct target *target, const char *path, struct buffer *text) {
    target_act_as_owner(target);
    int file = reopen_regular(target_find(target, path), O_RDONLY);
    target_act_as_self();
    if (file < 0)
        return false;
    buffer_truncate(text, 0);
    bool has_read = read_to_end(file, FILE_LIMIT, text);
    close(file);
    return has_read;
}

static bool suits(int folder, bool for_code) {
    struct statvfs system;
    if (fstatvfs(folder, &system) != 0)
        return false;
    errno = system.f_blocks > 0 && system.f_bavail == 0 ? ENOSPC : 0;
    if (for_code && (system.f_flag & ST_NOEXEC))
        errno = EACCES;
    return errno == 0;
}

static bool create_in(struct workspace *workspace, const struct target *target, const char *parent,
                      bool for_code) {
    /* The path has to pass as an option's value. */
    if (!*parent || strpbrk(parent, ",%=") ||
        snprintf(workspace->path, PATH_MAX, "%s/%s", parent, workspace->name) >= PATH_MAX)
        return false;
    workspace->parent = target_find(target, parent);
    if (workspace->parent < 0)
        return false;
    if (suits(workspace->parent, for_code) &&
        mkdirat(workspace->parent, workspace->name, 0700) == 0)
        workspace->folder = openat(workspace->parent, workspace->name,
                                   O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (workspace->folder >= 0)
        return true;
    close(workspace->parent);
    workspace->parent = -1;
    return false;
}

bool workspace_create(struct workspace *workspace, const struct target *target, bool for_code,
                      struct error *error) {
    *workspace = NO_WORKSPACE;
    char unique[13];
    if (!random_text(unique, sizeof unique))
        return fail(error, "cannot get random bytes: %s", strerror(errno));
    snprintf(workspace->name, sizeof workspace->name, WORKSPACE_PREFIX "%s", unique);

    target_act_as_owner(target);
    char working[PATH_MAX];
    target_working_folder(target, working);
    const char *const parents[] = {"/tmp", "/var/tmp", "/dev/shm", working};
    int problem = 0;
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        if (create_in(workspace, target, parents[i], for_code))
            break;
        problem = problem ? problem : errno;
    }
    target_act_as_self();
    return workspace->folder >= 0 ||
           fail(error,
                "JVM %d has no folder that it can write%s: tried /tmp (%s), /var/tmp, /dev/shm "
                "and its working folder",
                target->pid, for_code ? " and load code from" : "", strerror(problem));
}

void workspace_remove(struct workspace *workspace, const struct target *target) {
    if (workspace->folder < 0)
        return;
    target_act_as_owner(target);
    workspace_empty(workspace->folder);
    unlinkat(workspace->parent, workspace->name, AT_REMOVEDIR);
    target_act_as_self();
    close(workspace->folder);
    close(workspace->parent);
    *workspace = NO_WORKSPACE;
}
