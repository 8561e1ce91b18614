/* The native half of PluginHost.java. */
#include <dlfcn.h>
#include <jni.h>
#include <time.h>

static long cpu_microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

JNIEXPORT void JNICALL Java_PluginHost_runPlugin(JNIEnv *env, jclass host, jstring path,
                                                 jint milliseconds) {
    (void)host;
    const char *text = (*env)->GetStringUTFChars(env, path, NULL);
    void *plugin = dlopen(text, RTLD_NOW);
    (*env)->ReleaseStringUTFChars(env, path, text);
    if (!plugin) {
        (*env)->FatalError(env, dlerror());
        return;
    }
    void (*work)(void) = (void (*)(void))dlsym(plugin, "plugin_work");
    for (long end = cpu_microseconds() + milliseconds * 1000L; cpu_microseconds() < end;)
        work();
    dlclose(plugin);
}
