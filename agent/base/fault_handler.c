#include "agent/base/fault_guard.h"

#include "support/peek.h"

#include <ucontext.h>

struct sigaction replaced_actions[NSIG];
struct fault_layers segv_layers, bus_layers;

static bool run_action(struct sigaction *action, int signal, siginfo_t *info, void *ucontext) {
    if (action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN)
        return false;
    void (*with_info)(int, siginfo_t *, void *) = action->sa_sigaction;
    void (*plain)(int) = action->sa_handler;
    /* A one-shot crash handler counts on the next fault to end the process. */
    if ((action->sa_flags & SA_RESETHAND) && (signal == SIGSEGV || signal == SIGBUS))
        action->sa_handler = SIG_DFL;
    if (action->sa_flags & SA_SIGINFO)
        with_info(signal, info, ucontext);
    else
        plain(signal);
    return true;
}

bool pass_signal_on(int signal, siginfo_t *info, void *ucontext) {
    return run_action(&replaced_actions[signal], signal, info, ucontext);
}

/* A handler that installs itself a second time may pass faults back to the layer that passed them
 * to it. So a fault carries the last layer that it went through in uc_link, which the kernel zeroes
 * and never reads, and can only go down from there. */
static void handle_fault(size_t layer, int signal, siginfo_t *info, ucontext_t *ucontext) {
    if (info && ucontext && info->si_code > 0 && peek_recover(ucontext))
        return;
    struct sigaction *displaced = fault_layers_of(signal)->displaced;
    void *link = ucontext ? ucontext->uc_link : NULL;
    size_t passed = ((uintptr_t)link - (uintptr_t)displaced) / sizeof *displaced;
    struct sigaction none = {.sa_handler = SIG_DFL};
    struct sigaction *next = passed > layer ? &displaced[layer]
                             : passed > 0   ? &displaced[passed - 1]
                                            : &none;
    if (ucontext)
        ucontext->uc_link = (void *)next;
    if (!run_action(next, signal, info, ucontext)) {
        sigaction(signal, next, NULL);
        (void)raise(signal);
    }
    if (ucontext)
        ucontext->uc_link = link;
}

#define DEFINE_ENTRY(layer)                                                                        \
    static void enter_layer_##layer(int signal, siginfo_t *info, void *ucontext) {                 \
        handle_fault(layer, signal, info, ucontext);                                               \
    }

DEFINE_ENTRY(0)
DEFINE_ENTRY(1)
DEFINE_ENTRY(2)
DEFINE_ENTRY(3)

fault_handler *const fault_entries[FAULT_LAYERS] = {enter_layer_0, enter_layer_1, enter_layer_2,
                                                    enter_layer_3};
