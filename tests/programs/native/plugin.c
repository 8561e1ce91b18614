/* A plugin for PluginHost.java. Builds differ in the names of their functions and their frames. */
#ifndef OUTER
#define OUTER outer
#define INNER inner
#define FRAME_SIZE 64
#endif

static volatile unsigned long sink;

__attribute__((noinline)) static void INNER(void) {
    for (int i = 0; i < 50000; i++)
        sink = sink * 31 + i;
}

__attribute__((noinline)) static void OUTER(void) {
    volatile char frame[FRAME_SIZE];
    frame[0] = 1;
    INNER();
    sink += frame[0];
}

void plugin_work(void) {
    OUTER();
    sink++;
}
