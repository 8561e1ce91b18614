/* Each thread keeps 16 MiB from malloc(), and then computes for 200 ms. */
#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void *volatile sink;

__attribute__((noipa)) static void keep(void) {
    for (int i = 0; i < 16; i++)
        sink = malloc(1 << 20);
}

__attribute__((noipa)) static void compute(void) {
    struct timespec used = {0};
    while (used.tv_sec == 0 && used.tv_nsec < 200000000) {
        for (volatile int i = 0; i < 100000; i++) {
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
}

static void *on_small_stack(void *unused) {
    keep();
    compute();
    return unused;
}

JNIEXPORT void JNICALL Java_SmallStacks_runThread(JNIEnv *jni, jclass class, jint stack_size) {
    (void)jni, (void)class;
    pthread_attr_t attributes;
    pthread_t thread;
    if (pthread_attr_init(&attributes) ||
        (stack_size && pthread_attr_setstacksize(&attributes, stack_size)) ||
        pthread_create(&thread, &attributes, on_small_stack, NULL) || pthread_join(thread, NULL))
        fputs("cannot run a thread\n", stderr);
}
