/* Preloaded, it keeps the agent's drain thread asleep while the process's CPU time is between 0.5
 * and 3 seconds. */
#include <dlfcn.h>
#include <linux/futex.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long (*next_syscall)(long number, ...);

__attribute__((constructor)) static void find_next(void) {
    next_syscall = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
}

static bool is_stalled(void) {
    char name[16] = "";
    if (prctl(PR_GET_NAME, name) != 0 || strcmp(name, "sampler drain") != 0)
        return false;
    double seconds = (double)clock() / CLOCKS_PER_SEC;
    return seconds > 0.5 && seconds < 3;
}

long syscall(long number, ...) {
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    while (number == SYS_futex && (int)words[1] == FUTEX_WAIT_PRIVATE && is_stalled())
        usleep(10000);
    return next_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
