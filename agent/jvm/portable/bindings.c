#include "agent/jvm/portable/bindings.h"

#include "support/common.h"
#include "support/hash.h"

#include <pthread.h>

enum {
    BUCKETS = 2048,
    BUCKET_SIZE = 4
};

struct binding {
    jmethodID method;
    uintptr_t function;
};

/* Never held across a call into the JVM. A full bucket forgets its oldest binding. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct binding buckets[BUCKETS][BUCKET_SIZE];

static struct binding *bucket_of(jmethodID method) {
    return buckets[hash_word((uintptr_t)method) % BUCKETS];
}

static void JNICALL on_bind(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
                            void *function, void **replacement) {
    (void)jvmti, (void)jni, (void)thread, (void)replacement;
    struct binding *bucket = bucket_of(method);
    pthread_mutex_lock(&lock);
    memmove(bucket + 1, bucket, (BUCKET_SIZE - 1) * sizeof *bucket);
    *bucket = (struct binding){method, (uintptr_t)function};
    pthread_mutex_unlock(&lock);
}

void bindings_follow(jvmtiEnv *jvmti) {
    const jvmtiCapabilities capabilities = {.can_generate_native_method_bind_events = true};
    const jvmtiEventCallbacks callbacks = {.NativeMethodBind = on_bind};
    if ((*jvmti)->AddCapabilities(jvmti, &capabilities) == JVMTI_ERROR_NONE &&
        (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) == JVMTI_ERROR_NONE)
        (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_NATIVE_METHOD_BIND,
                                           NULL);
}

uintptr_t bindings_find(jmethodID method) {
    const struct binding *bucket = bucket_of(method);
    uintptr_t function = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < BUCKET_SIZE && !function; i++)
        function = bucket[i].method == method ? bucket[i].function : 0;
    pthread_mutex_unlock(&lock);
    return function;
}
