#include "cli/jvm/target.h"

#include "cli/jvm/interrupt.h"
#include "cli/report.h"
#include "support/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PROC_FILE_LIMIT = 256 << 20
};

#define YOUTH (10 * SECOND)

static struct {
    int depth;
    bool has_changed;
    gid_t gid;
    int group_count;
    gid_t groups[1024];
} self;

void target_act_as_owner(const struct target *target) {
    if (self.depth++ > 0 || geteuid() != 0 || (target->uid == 0 && target->gid == getegid()))
        return;
    self.has_changed = true;
    self.gid = getegid();
    self.group_count = getgroups(COUNT_OF(self.groups), self.groups);
    /* A user namespace may forbid this one; root's groups then mean nothing outside it. */
    if (setgroups(0, NULL) != 0)
        self.group_count = -1;
    if (setegid(target->gid) != 0 || seteuid(target->uid) != 0)
        exit(report_failure("cannot act as user %u, who owns process %d: %s", target->uid,
                            target->pid, strerror(errno)));
}

void target_act_as_self(void) {
    if (--self.depth > 0 || !self.has_changed)
        return;
    int saved_errno = errno;
    self.has_changed = false;
    if (seteuid(0) != 0 || setegid(self.gid) != 0 ||
        (self.group_count > 0 && setgroups(self.group_count, self.groups) != 0))
        exit(report_failure("cannot become root again: %s", strerror(errno)));
    errno = saved_errno;
}

bool read_to_end(int file, size_t limit, struct buffer *text) {
    for (;;) {
        char piece[16384];
        ssize_t size = read(file, piece, sizeof piece);
        if (size < 0 && errno != EINTR)
            return false;
        if (size > 0)
            buffer_append(text, piece, size);
        if (!buffer_reserve(text, 1) || text->size > limit) {
            errno = text->failed ? ENOMEM : EFBIG;
            return false;
        }
        text->data[text->size] = '\0';
        if (size == 0)
            return true;
    }
}

int target_open_proc(const struct target *target, const char *name, int flags) {
    int file = openat(target->proc, name, flags | O_CLOEXEC);
    if (file >= 0 || errno != EACCES || target->uid == (uid_t)-1)
        return file;
    /* In a container root often lacks the right to inspect other users' processes. */
    target_act_as_owner(target);
    file = openat(target->proc, name, flags | O_CLOEXEC);
    target_act_as_self();
    return file;
}

bool target_read_proc(const struct target *target, const char *name, struct buffer *text) {
    int file = target_open_proc(target, name, O_RDONLY);
    if (file < 0)
        return false;
    buffer_truncate(text, 0);
    bool has_read = read_to_end(file, PROC_FILE_LIMIT, text);
    close(file);
    return has_read;
}

bool target_read_link(const struct target *target, const char *name, char *text, size_t size) {
    ssize_t length = readlinkat(target->proc, name, text, size - 1);
    if (length < 0 && errno == EACCES) {
        target_act_as_owner(target);
        length = readlinkat(target->proc, name, text, size - 1);
        target_act_as_self();
    }
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* The number in that column of the line, or in its last one if it has fewer. */
static uint64_t status_number(const char *status, const char *key, int column, int base) {
    const char *at = strstr(status, key);
    uint64_t number = 0;
    for (at = at ? at + strlen(key) : ""; *at == '\t' && column-- >= 0;) {
        char *end;
        number = strtoull(at, &end, base);
        at = end;
    }
    return number;
}

static bool read_status(struct target *target) {
    struct buffer text = {0};
    bool has_read = target_read_proc(target, "status", &text);
    if (has_read) {
        const char *state = strstr(text.data, "\nState:\t");
        target->state = (char)(state ? state[strlen("\nState:\t")] : '?');
        sscanf(text.data, "Name:\t%31[^\n]", target->name);
        target->process = (pid_t)status_number(text.data, "\nTgid:", 0, 10);
        target->uid = status_number(text.data, "\nUid:", 1, 10);
        target->gid = status_number(text.data, "\nGid:", 1, 10);
        target->own_pid = (pid_t)status_number(text.data, "\nNStgid:", 64, 10);
        target->own_pid = target->own_pid ? target->own_pid : target->pid;
        target->may_catch_quit = !strstr(text.data, "\nSigCgt:") ||
                                 status_number(text.data, "\nSigCgt:", 0, 16) >> (SIGQUIT - 1) & 1;
    }
    buffer_free(&text);
    return has_read;
}

static bool fail_to_inspect(const struct target *target, struct error *error) {
    int problem = errno == EPERM ? EACCES : errno;
    if (problem == ENOENT || problem == ESRCH)
        fail(error, "there is no process %d; 'sampler ps' lists the JVMs", target->pid);
    else if (problem == EACCES)
        fail(error, "no permission to inspect process %d: run sampler as its owner, or as root",
             target->pid);
    else
        fail(error, "cannot inspect process %d: %s", target->pid, strerror(problem));
    errno = problem;
    return false;
}

bool target_refresh(struct target *target, struct error *error) {
    if (!read_status(target))
        return fail_to_inspect(target, error);
    errno = ESRCH;
    if (target->state == 'Z')
        return fail(error, "process %d has ended", target->pid);
    if (!target_read_proc(target, "maps", &target->maps))
        return fail_to_inspect(target, error);
    target->kind = target_find_mapping(target, "/libj9vm", NULL, 0)     ? VM_OPENJ9
                   : target_find_mapping(target, "/libjvm.so", NULL, 0) ? VM_HOTSPOT
                                                                        : VM_NONE;
    if (target->root < 0 && target->kind != VM_NONE) {
        target->root = target_open_proc(target, "root", O_PATH | O_DIRECTORY);
        if (target->root < 0)
            return fail_to_inspect(target, error);
    }
    return true;
}

bool target_open(struct target *target, pid_t pid, struct error *error) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    *target = (struct target){.pid = pid, .uid = -1, .root = -1};
    target->proc = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return target->proc >= 0 ? target_refresh(target, error) : fail_to_inspect(target, error);
}

bool target_open_jvm(struct target *target, pid_t pid, struct error *error) {
    if (!target_open(target, pid, error))
        return false;
    while (target->kind == VM_NONE && strcmp(target->name, "java") == 0 &&
           target_is_young(target) && interrupt_pause())
        if (!target_refresh(target, error))
            return false;
    if (target->process != pid)
        return fail(error, "%d is a thread; its process is %d", pid, target->process);
    if (target->kind == VM_NONE)
        return fail(error, "process %d (%s) is not a JVM; 'sampler ps' lists the JVMs", pid,
                    target->name);
    if (geteuid() != 0 && geteuid() != target->uid)
        return fail(error, "JVM %d belongs to user %u: run sampler as its owner, or as root", pid,
                    target->uid);
    if (target->state == 'T' || target->state == 't')
        return fail(error, "JVM %d is stopped, and cannot answer until it is continued", pid);
    return true;
}

void target_close(struct target *target) {
    buffer_free(&target->maps);
    if (target->proc >= 0)
        close(target->proc);
    if (target->root >= 0)
        close(target->root);
    target->proc = target->root = -1;
}

bool target_is_alive(const struct target *target) {
    struct target now = *target;
    return read_status(&now) && now.state != 'Z' && now.state != 'X';
}

int64_t target_age(const struct target *target) {
    enum {
        START_TIME_AFTER_NAME = 20
    };
    struct buffer text = {0};
    const char *at = target_read_proc(target, "stat", &text) ? strrchr(text.data, ')') : NULL;
    for (int i = 0; at && i < START_TIME_AFTER_NAME; i++)
        at = strchr(at + 1, ' ');
    int64_t start = at ? strtoll(at, NULL, 10) * (SECOND / sysconf(_SC_CLK_TCK)) : 0;
    buffer_free(&text);
    return clock_now(CLOCK_BOOTTIME) - start;
}

bool target_is_young(const struct target *target) {
    int64_t age = target_age(target);
    return age >= 0 && age < YOUTH;
}

/* The kernel keeps only 15 bytes. HotSpot cuts a longer name's end, or from JDK 26 its middle. */
static bool is_thread_named(const char *comm, const char *name) {
    enum {
        KEPT = 15,
        HEAD = 7,
        TAIL = 6
    };
    char expected[KEPT + 2];
    snprintf(expected, sizeof expected, "%.*s\n", KEPT, name);
    if (strcmp(comm, expected) == 0)
        return true;
    if (strlen(name) <= KEPT)
        return false;
    snprintf(expected, sizeof expected, "%.*s..%s\n", HEAD, name, name + strlen(name) - TAIL);
    return strcmp(comm, expected) == 0;
}

bool target_has_thread(const struct target *target, const char *name) {
    int tasks = target_open_proc(target, "task", O_RDONLY | O_DIRECTORY);
    DIR *listing = tasks >= 0 ? fdopendir(tasks) : NULL;
    if (!listing) {
        if (tasks >= 0)
            close(tasks);
        return false;
    }
    struct buffer text = {0};
    bool is_found = false;
    for (struct dirent *entry; !is_found && (entry = readdir(listing));) {
        char path[sizeof entry->d_name + 16];
        snprintf(path, sizeof path, "task/%s/comm", entry->d_name);
        is_found = entry->d_name[0] != '.' && target_read_proc(target, path, &text) &&
                   is_thread_named(text.data, name);
    }
    buffer_free(&text);
    closedir(listing);
    return is_found;
}

bool target_has_agent(const struct target *target) {
    return target_find_mapping(target, "/libsampler.so", NULL, 0) ||
           target_has_thread(target, "sampler-control") ||
           target_has_thread(target, "sampler drain");
}

bool target_find_mapping(const struct target *target, const char *part, char *path, size_t size) {
    const char *maps = target->maps.data;
    const char *found = maps ? strstr(maps, part) : NULL;
    if (found && path) {
        const char *line_end = memrchr(maps, '\n', found - maps);
        const char *start = strchr(line_end ? line_end : maps, '/');
        start = start ? start : found;
        snprintf(path, size, "%.*s", (int)strcspn(start, "\n"), start);
    }
    return found != NULL;
}

static int open_namespace(const struct target *target, const char *kind) {
    char name[32];
    snprintf(name, sizeof name, "ns/%s", kind);
    return target_open_proc(target, name, O_RDONLY);
}

uint64_t target_namespace(const struct target *target, const char *kind) {
    struct stat file = {0};
    int namespace = open_namespace(target, kind);
    if (namespace >= 0) {
        fstat(namespace, &file);
        close(namespace);
    }
    return file.st_ino;
}

bool target_shares_namespace(const struct target *target, const char *kind) {
    char path[32];
    struct stat ours = {0};
    snprintf(path, sizeof path, "/proc/self/ns/%s", kind);
    stat(path, &ours);
    return ours.st_ino == target_namespace(target, kind);
}

bool target_enter_namespace(const struct target *target, const char *kind) {
    if (target_shares_namespace(target, kind))
        return true;
    int namespace = open_namespace(target, kind);
    if (namespace < 0)
        return false;
    bool has_entered = setns(namespace, 0) == 0;
    close(namespace);
    return has_entered;
}
