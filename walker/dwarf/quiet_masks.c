#include "walker/dwarf/quiet_masks.h"

#include "walker/elf/imports.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

/* The linker's marks for the ends of this library's code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

static _Atomic pthread_t quiet_thread;
static atomic_bool is_forbidden;

static int change_mask(int how, const sigset_t *mask, sigset_t *previous) {
    return pthread_equal(quiet_thread, pthread_self()) ? 0 : sigprocmask(how, mask, previous);
}

void quiet_masks_install(void *library) {
    struct import import;
    if (import_find(library, "sigprocmask", &import))
        import_redirect(&import, change_mask);
}

static bool has_foreign_handler(int signal) {
    struct sigaction action;
    if (sigaction(signal, NULL, &action) != 0 || action.sa_handler == SIG_DFL ||
        action.sa_handler == SIG_IGN)
        return false;
    uintptr_t handler = (uintptr_t)action.sa_handler;
    return handler < (uintptr_t)__ehdr_start || handler >= (uintptr_t)__etext;
}

/* The allocator causes none of the first five, and the last two have no handler. */
static bool can_interrupt_allocator(int signal) {
    return signal != SIGSEGV && signal != SIGBUS && signal != SIGILL && signal != SIGFPE &&
           signal != SIGSYS && signal != SIGKILL && signal != SIGSTOP;
}

void quiet_masks_forbid(void) {
    is_forbidden = true;
}

void quiet_masks_begin(void) {
    sigset_t blocked;
    if (is_forbidden || pthread_sigmask(SIG_BLOCK, NULL, &blocked) != 0)
        return;
    for (int signal = 1; signal < NSIG; signal++) {
        if (!sigismember(&blocked, signal) && can_interrupt_allocator(signal) &&
            has_foreign_handler(signal))
            return;
    }
    quiet_thread = pthread_self();
}

void quiet_masks_end(void) {
    quiet_thread = (pthread_t)0;
}
