/* Makes the agent walk a stack whenever tgkill() sends its signal, which storm.c does far more
 * often than any timer fires. The drain thread reads those stacks, and no window takes them. At the
 * end, their number is in the file "walks". */
#include "agent/capture/capture.h"
#include "support/thread_id.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

void __real_handle_profiling_signal(int signal, siginfo_t *info, void *ucontext);

static atomic_long walks;

void __wrap_handle_profiling_signal(int signal, siginfo_t *info, void *ucontext) {
    __real_handle_profiling_signal(signal, info, ucontext);
    if (!info || !ucontext || info->si_code != SI_TKILL)
        return;
    int saved_errno = errno;
    struct capture capture = {.thread = thread_find(current_thread_id()),
                              .sample.event = EVENT_LIMIT - 1,
                              .ucontext = ucontext};
    walks += capture.thread && capture_sample(&capture);
    errno = saved_errno;
}

__attribute__((destructor)) static void write_count(void) {
    FILE *file = walks ? fopen("walks", "we") : NULL;
    if (file && (fprintf(file, "%ld\n", (long)walks) < 0 || fclose(file) != 0))
        abort();
}
