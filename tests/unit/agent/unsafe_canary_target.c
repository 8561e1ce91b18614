/* Stands for code that no handler runs, and that hands the canary a function of its own. */
#include <stdio.h>

static void canary_print(void) {
    puts("from a handler");
}

const struct { void (*canary_hook)(void); } canary_hooks = {.canary_hook = canary_print};
