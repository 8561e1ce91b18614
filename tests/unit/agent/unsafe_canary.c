/* Does what the signal-safety check must catch. */
#include <stdlib.h>

_Thread_local size_t canary_size;

void *canary_allocate(void) {
    return malloc(canary_size);
}
