/* A library that native code loads, uses at once and unloads. */
#include <stdlib.h>

void in_plugin(void **blocks, size_t count) {
    for (size_t i = 0; i < count; i++) {
        void *own = malloc(1 << 20);
        free(blocks[i]);
        blocks[i] = own;
    }
}
