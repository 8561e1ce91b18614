/* For Departures.java. */
#include <jni.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static JavaVM *java_vm;
static jclass departures;

__attribute__((noinline)) static void burn(long millis) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 20000; i++) {
        }
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < millis);
}

/* Blocking stands for the moment inside execve() in which a signal can no longer be handled. */
JNIEXPORT void JNICALL Java_Departures_exec(JNIEnv *jni, jclass class) {
    (void)jni, (void)class;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    burn(100);
    execl("/usr/bin/python3", "python3", "-c",
          "import signal, time\n"
          "signal.pthread_sigmask(signal.SIG_SETMASK, [])\n"
          "end = time.process_time() + 0.1\n"
          "while time.process_time() < end: pass\n"
          "print('survived')",
          NULL);
}

static void *sleep_for(void *seconds) {
    sleep((unsigned)(long)seconds);
    return NULL;
}

JNIEXPORT void JNICALL Java_Departures_startDeafThreads(JNIEnv *jni, jclass class) {
    (void)jni, (void)class;
    sigset_t all, saved;
    sigfillset(&all);
    pthread_t ending, staying;
    pthread_sigmask(SIG_BLOCK, &all, &saved);
    pthread_create(&ending, NULL, sleep_for, (void *)2);
    pthread_create(&staying, NULL, sleep_for, (void *)1000);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    pthread_join(ending, NULL);
}

JNIEXPORT __attribute__((noinline)) void *work_detached(void) {
    burn(20);
    __asm__ volatile("");
    return NULL;
}

static void *come_and_go(void *unused) {
    JNIEnv *jni;
    for (int i = 0; i < 5 && !(*java_vm)->AttachCurrentThread(java_vm, (void **)&jni, NULL); i++) {
        jmethodID attached = (*jni)->GetStaticMethodID(jni, departures, "attached", "()V");
        (*jni)->CallStaticVoidMethod(jni, departures, attached);
        (*java_vm)->DetachCurrentThread(java_vm);
        work_detached();
    }
    return unused;
}

JNIEXPORT void JNICALL Java_Departures_detach(JNIEnv *jni, jclass class) {
    (*jni)->GetJavaVM(jni, &java_vm);
    departures = (*jni)->NewGlobalRef(jni, class);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, come_and_go, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}
