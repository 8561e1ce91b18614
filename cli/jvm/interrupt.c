#include "cli/jvm/interrupt.h"

#include "support/clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define PAUSE (10 * MILLISECOND)
/* Bounds the delay of a signal that comes just before a wait. */
#define LONGEST_SLEEP (250 * MILLISECOND)

static volatile sig_atomic_t is_pending;
static volatile sig_atomic_t count;

static void note(int signal) {
    is_pending = true;
    if (++count == 3)
        _exit(128 + signal);
}

void interrupt_catch(void) {
    struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART};
    struct sigaction hangup;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as by nohup */
        sigaction(SIGHUP, &action, NULL);
}

bool interrupt_is_pending(void) {
    return is_pending;
}

void interrupt_clear(void) {
    is_pending = false;
}

bool interrupt_pause(void) {
    interrupt_wait_for(-1, clock_now(CLOCK_MONOTONIC) + PAUSE);
    return !is_pending;
}

bool interrupt_wait_for(int descriptor, int64_t deadline) {
    for (;;) {
        int64_t left = deadline - clock_now(CLOCK_MONOTONIC);
        left = left < 0 || is_pending ? 0 : left;
        struct timespec sleep = to_timespec(left < LONGEST_SLEEP ? left : LONGEST_SLEEP);
        if (ppoll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, &sleep, NULL) > 0)
            return true;
        if (left == 0) {
            errno = is_pending ? EINTR : ETIMEDOUT;
            return false;
        }
    }
}
