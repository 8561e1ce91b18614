#include "agent/sources/cpu/signals.h"

#include "agent/base/fault_guard.h"
#include "agent/base/notices.h"
#include "agent/base/spare_signal.h"
#include "agent/sources/handler.h"

#include <errno.h>
#include <string.h>

/* The kernel merges these when they pile up, and neither HotSpot nor OpenJ9 uses them. */
static const int candidates[] = {SIGPROF, SPARE_SIGNAL, SIGPWR, SIGVTALRM};

static bool is_unhandled(const struct sigaction *action) {
    return action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN;
}

static bool is_free(int signal) {
    struct sigaction current;
    return sigaction(signal, NULL, &current) == 0 && is_unhandled(&current);
}

bool signals_is_ours(int signal) {
    struct sigaction current;
    return sigaction(signal, NULL, &current) == 0 &&
           current.sa_sigaction == handle_profiling_signal;
}

static bool install(int signal, struct error *error) {
    if (signals_is_ours(signal))
        return true;
    struct sigaction action = {.sa_sigaction = handle_profiling_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    /* No other handler may run, or suspend the thread, while it holds a lane. */
    sigfillset(&action.sa_mask);
    sigdelset(&action.sa_mask, SIGSEGV);
    sigdelset(&action.sa_mask, SIGBUS);
    sigdelset(&action.sa_mask, SIGILL);
    sigdelset(&action.sa_mask, SIGFPE);
    sigdelset(&action.sa_mask, SIGSYS);
    if (sigaction(signal, NULL, &replaced_actions[signal]) != 0 ||
        sigaction(signal, &action, NULL) != 0)
        return fail(error, "cannot handle signal %d: %s", signal, strerror(errno));
    return true;
}

int signals_take(int wanted, bool may_use_sigprof, struct error *error) {
    if (wanted)
        return install(wanted, error) ? wanted : 0;
    for (size_t i = may_use_sigprof ? 0 : 1; i < COUNT_OF(candidates); i++) {
        if (is_free(candidates[i]) && install(candidates[i], error))
            return candidates[i];
    }
    fail(error, "every profiling signal is in use; choose one with signal=N");
    return 0;
}

int signals_take_harmless(void) {
    static const int harmless[] = {SIGURG, SIGWINCH};
    struct error unused;
    for (size_t i = 0; i < COUNT_OF(harmless); i++) {
        if (signals_is_ours(harmless[i]) || (is_free(harmless[i]) && install(harmless[i], &unused)))
            return harmless[i];
    }
    return 0;
}

void signals_give_back(int signal) {
    if (!signals_is_ours(signal))
        return;
    /* Ignoring a signal discards those still pending, which the default action would make fatal. */
    const struct sigaction ignore = {.sa_handler = SIG_IGN};
    if ((is_unhandled(&replaced_actions[signal]) && sigaction(signal, &ignore, NULL) != 0) ||
        sigaction(signal, &replaced_actions[signal], NULL) != 0)
        notice_raise("signal_kept", LOG_LEVEL_WARN, "cannot give signal %d back: %s", signal,
                     strerror(errno));
}
