#include "agent/base/fault_guard.h"

#include "support/peek.h"

struct sigaction replaced_actions[NSIG];

bool pass_signal_on(int signal, siginfo_t *info, void *ucontext) {
    const struct sigaction *action = &replaced_actions[signal];
    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
        return false;
    void (*with_info)(int, siginfo_t *, void *) = action->sa_sigaction;
    void (*plain)(int) = action->sa_handler;
    /* A one-shot crash handler counts on the next fault to end the process. */
    if ((action->sa_flags & SA_RESETHAND) && (signal == SIGSEGV || signal == SIGBUS))
        replaced_actions[signal].sa_handler = SIG_DFL;
    if (action->sa_flags & SA_SIGINFO)
        with_info(signal, info, ucontext);
    else
        plain(signal);
    return true;
}

void handle_fault(int signal, siginfo_t *info, void *ucontext) {
    if (info && ucontext && info->si_code > 0 && peek_recover(ucontext))
        return;
    if (!pass_signal_on(signal, info, ucontext)) {
        sigaction(signal, &replaced_actions[signal], NULL);
        (void)raise(signal);
    }
}
