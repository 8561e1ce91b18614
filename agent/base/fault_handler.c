#include "agent/base/fault_guard.h"

#include "support/peek.h"
#include "support/thread_id.h"

#include <setjmp.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

struct sigaction replaced_actions[NSIG];
struct fault_layers segv_layers, bus_layers;

#if IN_GENERAL_TIER

/* A handler has no thread-local storage, so a thread finds its way out by its thread pointer. */
static struct escape {
    void *_Atomic owner;
    jmp_buf *_Atomic place;
} escapes[256];

bool fault_guard_call(void (*risky)(void *), void *argument) {
    struct escape *volatile escape = escapes;
    for (void *none = NULL;
         !atomic_compare_exchange_strong(&escape->owner, &none, current_thread_pointer());
         none = NULL)
        if (++escape == escapes + COUNT_OF(escapes))
            return false;
    jmp_buf place;
    volatile bool has_returned = false;
    if (_setjmp(place) == 0) {
        escape->place = &place;
        risky(argument);
        has_returned = true;
    }
    escape->place = NULL;
    escape->owner = NULL;
    return has_returned;
}

static void abandon_guarded_call(const ucontext_t *fault) {
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        void *owner = atomic_load_explicit(&escapes[i].owner, memory_order_relaxed);
        if (owner != current_thread_pointer() || !escapes[i].place)
            continue;
        /* One signal may ask for several walks, and a fault that is blocked kills the process. */
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &fault->uc_sigmask, NULL, sizeof(uint64_t));
        _longjmp(*escapes[i].place, 1);
    }
}

#else

bool fault_guard_call(void (*risky)(void *), void *argument) {
    risky(argument);
    return true;
}

static void abandon_guarded_call(const ucontext_t *fault) {
    (void)fault;
}

#endif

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
    if (info && ucontext && info->si_code > 0)
        abandon_guarded_call(ucontext);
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
