#include "cli/jvm/sandbox.h"

#include "cli/jvm/target.h"
#include "support/write_all.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <link.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NOBODY = 65534
};

size_t sandbox_size_limit(void) {
    long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (size_t)pages / 4 * (size_t)sysconf(_SC_PAGESIZE) : SIZE_MAX;
}

static bool close_all_but(int kept) {
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        return false;
    for (struct dirent *entry; (entry = readdir(listing));) {
        int number = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && number != kept && number != dirfd(listing))
            close(number);
    }
    return closedir(listing) == 0;
}

/* Not the JVM's owner, who in a container is often root too. A root that is itself confined, so
 * that it cannot change its user or has no `nobody`, loses only its capabilities. */
static bool drop_privileges(void) {
    if (geteuid() == 0) {
        bool is_changed = (setgroups(0, NULL) == 0 || errno == EPERM) &&
                          setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
                          setresuid(NOBODY, NOBODY, NOBODY) == 0;
        if (!is_changed && errno != EPERM && errno != EINVAL)
            return false;
    }
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0;
}

/* This program's own header; the linker defines it. */
extern const ElfW(Ehdr) __ehdr_start;

/* As every AUDIT_ARCH_* is made up. */
static uint32_t own_arch(void) {
    return __ehdr_start.e_machine | (sizeof(void *) == 8 ? __AUDIT_ARCH_64BIT : 0) |
           (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? __AUDIT_ARCH_LE : 0);
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define ALLOW(call)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* A second wall, where there is seccomp: an emulator has none. AddressSanitizer needs sigaltstack.
 */
static void allow_only_computing(void) {
    struct sock_filter steps[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, own_arch(), 1, 0),
        REFUSE,
        LOAD(nr),
        ALLOW(brk),
        ALLOW(munmap),
        ALLOW(mremap),
        ALLOW(madvise),
        ALLOW(mprotect),
        ALLOW(futex),
        ALLOW(clock_gettime),
        ALLOW(sysinfo),
        ALLOW(getrandom),
        ALLOW(sigaltstack),
        ALLOW(write),
        ALLOW(exit_group),
#ifdef SYS_mmap2
        ALLOW(mmap2),
        ALLOW(geteuid32),
        ALLOW(clock_gettime64),
#else
        ALLOW(mmap),
        ALLOW(geteuid),
#endif
        REFUSE,
    };
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(steps), steps});
}

/* Its own session keeps it from the terminal, and from a Ctrl-C that is meant to end a recording.
 */
static bool confine(int output) {
    const struct rlimit nothing = {0, 0};
    if (setsid() < 0 || !close_all_but(output) || !drop_privileges() ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || setrlimit(RLIMIT_NOFILE, &nothing) != 0 ||
        setrlimit(RLIMIT_NPROC, &nothing) != 0)
        return false;
    allow_only_computing();
    return true;
}

/* Returns an errno value, as the child's exit status. */
static int work_confined(sandbox_work *work, const void *input, int pipe) {
    struct buffer output = {0};
    if (!confine(pipe))
        return errno;
    work(input, &output);
    return output.failed ? ENOMEM : write_all(pipe, output.data, output.size) ? 0 : errno;
}

static bool collect(pid_t child, int pipe, struct buffer *output, struct error *error) {
    int problem = read_to_end(pipe, sandbox_size_limit(), output) ? 0 : errno;
    int status = 0;
    if (problem)
        kill(child, SIGKILL);
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        problem = errno;
    if (!problem && WIFSIGNALED(status))
        return fail(error, "the process that reads it died: %s", strsignal(WTERMSIG(status)));
    problem = problem ? problem : WEXITSTATUS(status);
    return !problem || fail(error, "the process that reads it failed: %s", strerror(problem));
}

bool sandbox_run(sandbox_work *work, const void *input, struct buffer *output,
                 struct error *error) {
    int ends[2];
    buffer_truncate(output, 0);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(error, "cannot make a pipe: %s", strerror(errno));
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, there would be no status to wait for */
    pid_t child = fork();
    if (child == 0)
        _exit(work_confined(work, input, ends[1]));
    if (child < 0)
        fail(error, "cannot start a process: %s", strerror(errno));
    close(ends[1]);
    bool is_done = child > 0 && collect(child, ends[0], output, error);
    close(ends[0]);
    return is_done;
}
