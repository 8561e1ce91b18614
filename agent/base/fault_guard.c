#include "agent/base/fault_guard.h"

#include "agent/base/notices.h"
#include "support/peek.h"

#include <dlfcn.h>

/* The general tier has no guarded loads, and needs the handler only for peek_call(). */
#define NOTICE (IN_GENERAL_TIER ? "unguarded" : "slow_reads")
#define CONSEQUENCE                                                                                \
    (IN_GENERAL_TIER ? "Java frames are taken at the next safepoint, as a fault in HotSpot's "     \
                       "walker could not be caught"                                                \
                     : "samples cost more, as the kernel has to copy what they read")

typedef int sigaction_function(int, const struct sigaction *, struct sigaction *);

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

static bool is_ours(const struct sigaction *action) {
    for (size_t layer = 0; layer < FAULT_LAYERS; layer++)
        if (action->sa_sigaction == fault_entries[layer])
            return true;
    return false;
}

static bool get_in_front(sigaction_function *change, int signal) {
    struct sigaction action, displaced;
    struct fault_layers *layers = fault_layers_of(signal);
    if (change(signal, NULL, &action) != 0)
        return false;
    if (is_ours(&action))
        return true;
    if (layers->count == FAULT_LAYERS)
        return false;
    size_t layer = layers->count++;
    layers->displaced[layer] = action;
    /* The displaced handler runs inside ours, so it gets the mask and the stack that it chose. */
    action.sa_sigaction = fault_entries[layer];
    action.sa_flags = (action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
    if (change(signal, &action, &displaced) != 0)
        return false;
    if (displaced.sa_sigaction == layers->displaced[layer].sa_sigaction)
        return true;
    /* Another thread changed it meanwhile, and has the last word. */
    return change(signal, &displaced, NULL) == 0 && is_ours(&displaced);
}

static void guard(sigaction_function *change) {
    bool is_guarded = get_in_front(change, SIGSEGV) && get_in_front(change, SIGBUS);
    atomic_bool *flag = IN_GENERAL_TIER ? &peek_call_is_guarded : &peek_is_guarded;
    /* Every read loads this flag, so it is not written without need. */
    if (is_guarded != *flag)
        *flag = is_guarded;
    if (is_guarded)
        notice_withdraw(NOTICE);
    else
        fault_guard_forgo("another SIGSEGV or SIGBUS handler stays ahead of the agent's");
}

void fault_guard_forgo(const char *reason) {
    notice_raise(NOTICE, LOG_LEVEL_INFO, "%s: %s", CONSEQUENCE, reason);
}

void fault_guard_install(void) {
#ifdef __sparc__
    fault_guard_forgo("SPARC gives a signal handler no ucontext_t");
    return;
#endif
    sigaction_function *change = find_real_sigaction();
    guard(change);
    real_sigaction = change;
}

void fault_guard_check(void) {
    sigaction_function *change = real_sigaction;
    if (change)
        guard(change);
}
