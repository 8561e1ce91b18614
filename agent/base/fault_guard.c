#include "agent/base/fault_guard.h"

#include "agent/base/log.h"
#include "support/peek.h"

#include <dlfcn.h>

typedef int sigaction_function(int, const struct sigaction *, struct sigaction *);

static const int faults[] = {SIGSEGV, SIGBUS};
static sigaction_function *_Atomic real_sigaction;

/* libjsig and OpenJ9 replace sigaction() with one that queues handlers behind the JVM's, which must
 * not see our faults: it would take some for a stack overflow. */
static sigaction_function *find_real_sigaction(void) {
    void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    void *found = libc ? dlsym(libc, "sigaction") : NULL;
    if (libc)
        dlclose(libc);
    return found ? (sigaction_function *)found : sigaction;
}

static bool install(sigaction_function *change, int signal) {
    if (change(signal, NULL, &replaced_actions[signal]) != 0)
        return false;
    /* The replaced handler runs inside ours, so it gets the mask and the stack that it chose. */
    struct sigaction action = replaced_actions[signal];
    action.sa_sigaction = handle_fault;
    action.sa_flags = (action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
    return change(signal, &action, NULL) == 0;
}

static bool is_first_in_line(sigaction_function *query) {
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct sigaction current;
        if (query(faults[i], NULL, &current) != 0 || current.sa_sigaction != handle_fault)
            return false;
    }
    return true;
}

void fault_guard_install(void) {
    sigaction_function *change = find_real_sigaction();
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        if (!install(change, faults[i]))
            return;
    }
    peek_is_guarded = is_first_in_line(change);
    real_sigaction = change;
}

/* Going back in front could loop for ever, since the newcomer may pass faults on to us. */
void fault_guard_check(void) {
    sigaction_function *query = real_sigaction;
    if (!query)
        return;
    bool is_guarded = is_first_in_line(query);
    if (is_guarded == peek_is_guarded)
        return;
    peek_is_guarded = is_guarded;
    if (!is_guarded)
        log_info("another SIGSEGV or SIGBUS handler was installed; samples now cost more");
}
