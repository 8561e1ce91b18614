/* A process that may be a JVM, as /proc shows it. Looking at it disturbs it in no way. */
#pragma once

#include "support/buffer.h"
#include "support/error.h"

#include <sys/types.h>

enum vm_kind {
    VM_NONE,
    VM_HOTSPOT,
    VM_OPENJ9,
};

struct target {
    pid_t pid;
    pid_t own_pid; /* in its own pid namespace */
    pid_t process; /* differs from `pid` if that names a thread */
    uid_t uid;
    gid_t gid;
    char name[32];
    char state;
    bool may_catch_quit; /* gVisor does not say */
    enum vm_kind kind;
    struct buffer maps;
    int proc; /* /proc/PID, which never comes to mean another process */
    int root;
};

/* Call target_close() whatever the result. A failure for lack of permission sets errno to EACCES,
 * and leaves the public facts, such as `name` and `uid`, filled in. */
bool target_open(struct target *target, pid_t pid, struct error *error);
void target_close(struct target *target);

/* As target_open(), but fails unless the process is a JVM that this user may control and that can
 * answer. Waits for one that has only just been launched. */
bool target_open_jvm(struct target *target, pid_t pid, struct error *error);

/* Reads the changing facts again. */
bool target_refresh(struct target *target, struct error *error);

bool target_is_alive(const struct target *target);

int64_t target_age(const struct target *target);

/* Whether it began so lately that what it lacks may yet come. */
bool target_is_young(const struct target *target);

bool target_has_thread(const struct target *target, const char *name);
bool target_has_agent(const struct target *target);

/* Copies the path of the first mapped file that holds `part`. `path` may be NULL. */
bool target_find_mapping(const struct target *target, const char *part, char *path, size_t size);

/* Opens, or reads the whole of, a file under /proc/PID. */
int target_open_proc(const struct target *target, const char *name, int flags);
bool target_read_proc(const struct target *target, const char *name, struct buffer *text);
bool target_read_link(const struct target *target, const char *name, char *text, size_t size);

/* 0 if it cannot be told. `kind` is a name in /proc/PID/ns. */
uint64_t target_namespace(const struct target *target, const char *kind);
bool target_shares_namespace(const struct target *target, const char *kind);

/* Moves this process into it, unless it is there already. */
bool target_enter_namespace(const struct target *target, const char *kind);

/* Root does everything among the target's files with its owner's rights, and no more. The calls
 * nest, and do nothing for other users. */
void target_act_as_owner(const struct target *target);
void target_act_as_self(void);

/* Appends the rest of the file. False, with errno, on an error or past `limit` bytes. */
bool read_to_end(int file, size_t limit, struct buffer *text);
