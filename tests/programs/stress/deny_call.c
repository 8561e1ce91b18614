/* Preloaded, it makes the system calls named in $DENIED_CALLS fail, as a container's filter may. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define CALL(name)                                                                                 \
    { #name, SYS_##name }

static const struct {
    const char *name;
    unsigned number;
} calls[] = {CALL(timer_create), CALL(timer_settime),    CALL(setitimer), CALL(rt_tgsigqueueinfo),
             CALL(flock),        CALL(process_vm_readv), CALL(getrandom), CALL(madvise),
             CALL(bind),         CALL(perf_event_open),  CALL(prctl)};

static void deny(unsigned number) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        abort();
}

/* Filters outlive exec, and Java's launcher may call that. */
__attribute__((constructor)) static void install(void) {
    const char *denied = getenv("DENIED_CALLS");
    for (size_t i = 0; denied && i < sizeof calls / sizeof *calls; i++) {
        if (strstr(denied, calls[i].name))
            deny(calls[i].number);
    }
    unsetenv("DENIED_CALLS");
}
