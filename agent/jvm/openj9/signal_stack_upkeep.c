#include "agent/jvm/openj9/signal_stack.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_key_t own_stack;
static bool has_key;
static struct signal_stack *swept_stacks;

static char *mapping_of(struct signal_stack *stack) {
    return (char *)(stack + 1) - SIGNAL_STACK_MAPPING;
}

static void uninstall(void *stack) {
    stack_t current;
    if (sigaltstack(NULL, &current) != 0)
        return;
    bool is_installed = current.ss_sp == mapping_of(stack) + SIGNAL_STACK_GUARD;
    if (!is_installed || sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0)
        munmap(mapping_of(stack), SIGNAL_STACK_MAPPING);
}

static void make_key(void) {
    has_key = pthread_key_create(&own_stack, uninstall) == 0;
}

/* On failure, the thread's first signal tries again. */
void signal_stack_install(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    stack_t description;
    if (!has_key || pthread_getspecific(own_stack) || sigaltstack(NULL, &description) != 0 ||
        !(description.ss_flags & SS_DISABLE))
        return;
    struct signal_stack *stack = signal_stack_map(&description);
    if (stack &&
        (sigaltstack(&description, NULL) != 0 || pthread_setspecific(own_stack, stack) != 0))
        uninstall(stack);
}

static bool has_ended(pid_t tid) {
    return syscall(SYS_tgkill, getpid(), tid, 0) != 0 && errno == ESRCH;
}

void signal_stack_sweep(bool (*is_listed)(pid_t tid)) {
    struct signal_stack **link = &swept_stacks;
    while (*link) {
        struct signal_stack *stack = *link;
        if (is_listed(stack->tid) || !has_ended(stack->tid)) {
            link = &stack->next;
        } else {
            *link = stack->next;
            munmap(mapping_of(stack), SIGNAL_STACK_MAPPING);
        }
    }
    *link = atomic_exchange(&new_signal_stacks, NULL);
}
