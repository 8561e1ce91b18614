/* Does what the signal-safety check must catch. */
#include <stdlib.h>

_Thread_local size_t canary_size;

void *canary_allocate(void) {
    return malloc(canary_size);
}

struct canary_hooks {
    void (*canary_hook)(void);
};

void canary_call(const struct canary_hooks *hooks) {
    hooks->canary_hook();
}
