/* The C side of NativeWork.java. */
#include <errno.h>
#include <jni.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NATIVE(type, name, ...)                                                                    \
    JNIEXPORT type JNICALL Java_NativeWork_##name(                                                 \
        JNIEnv *jni __attribute__((unused)), jclass class __attribute__((unused)), ##__VA_ARGS__)

static volatile uint64_t sink;
static atomic_int other_profilers_samples;

static int64_t cpu_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void spin(void) {
    for (int i = 0; i < 20000; i++)
        sink = sink * 3 + 1;
}

/* Replaces the time that is wanted with the time that it took. */
static void *native_worker(void *argument) {
    int64_t *nanos = argument;
    int64_t start = cpu_time();
    while (cpu_time() - start < *nanos)
        spin();
    *nanos = cpu_time() - start;
    return NULL;
}

NATIVE(jlong, runThreads, jint count, jint micros_each) {
    int64_t total = 0;
    for (int i = 0; i < count; i++) {
        int64_t nanos = (int64_t)micros_each * 1000;
        pthread_t thread;
        if (pthread_create(&thread, NULL, native_worker, &nanos) != 0)
            abort();
        pthread_join(thread, NULL);
        total += nanos;
    }
    return total;
}

NATIVE(void, exit, jint status) {
    exit(status);
}

NATIVE(void, crash) {
    static int *volatile nowhere;
    *nowhere = 1; // NOLINT(clang-analyzer-core.NullDereference)
}

NATIVE(jint, watchErrno, jint millis) {
    int changes = 0;
    for (int64_t end = cpu_time() + (int64_t)millis * 1000000; cpu_time() < end;) {
        *(volatile int *)&errno = EXDEV;
        spin();
        changes += *(volatile int *)&errno != EXDEV;
    }
    return changes;
}

static void count_sample(int signal) {
    (void)signal;
    other_profilers_samples++;
}

/* Also at start-up, as an agent that comes before ours. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *java_vm, char *options, void *reserved) {
    (void)java_vm, (void)options, (void)reserved;
    const struct sigaction action = {.sa_handler = count_sample, .sa_flags = SA_RESTART};
    return sigaction(SIGPROF, &action, NULL);
}

NATIVE(void, startOtherProfiler) {
    if (!getenv("KEEP_HANDLER"))
        Agent_OnLoad(NULL, NULL, NULL);
    const struct itimerval every_20_ms = {{0, 20000}, {0, 20000}};
    setitimer(ITIMER_PROF, &every_20_ms, NULL);
}

NATIVE(jint, otherProfilersSamples) {
    return other_profilers_samples;
}

NATIVE(void, signalSelf, jint times) {
    for (int i = 0; i < times; i++)
        pthread_kill(pthread_self(), SIGPROF);
}

NATIVE(void, forkChildren, jint count, jint mebibytes) {
    size_t size = (size_t)mebibytes << 20;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, size, MADV_NOHUGEPAGE);
    memset(memory, 1, size);
    for (int i = 0; i < count; i++) {
        pid_t child = fork();
        if (child == 0)
            exit(0);
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {
        }
    }
    munmap(memory, size);
}
