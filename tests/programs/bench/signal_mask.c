/* Lets FixedJob.java take one thread out of any profiler's reach, while the profiler stays warm. */
#include <jni.h>
#include <signal.h>
#include <stdlib.h>

JNIEXPORT void JNICALL Java_FixedJob_blockProfiler(JNIEnv *jni, jclass class, jboolean blocks) {
    (void)jni;
    (void)class;
    sigset_t profiling;
    sigemptyset(&profiling);
    sigaddset(&profiling, SIGPROF);
    if (pthread_sigmask(blocks ? SIG_BLOCK : SIG_UNBLOCK, &profiling, NULL) != 0)
        abort();
}
