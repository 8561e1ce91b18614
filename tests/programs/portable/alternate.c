/* The native half of Alternate.java. */
#include <jni.h>
#include <stdint.h>

enum {
    ROUNDS = 50000
};

__attribute__((noinline)) static uint64_t c_left(uint64_t value) {
    for (int i = 0; i < ROUNDS; i++)
        value = (value ^ (value >> 13)) * 6364136223846793005U + i;
    return value;
}

__attribute__((noinline)) static uint64_t c_right(uint64_t value) {
    for (int i = 0; i < ROUNDS; i++)
        value = (value ^ (value >> 17)) * 6364136223846793005U + i;
    return value;
}

static jlong c_work(JNIEnv *env, jclass alternate, jboolean is_left, jlong value) {
    (void)env, (void)alternate;
    return (jlong)((is_left ? c_left(value) : c_right(value)) + 1);
}

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
    (void)reserved;
    JNIEnv *env;
    if ((*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6) != JNI_OK)
        return JNI_ERR;
    jclass alternate = (*env)->FindClass(env, "Alternate");
    JNINativeMethod method = {"work", "(ZJ)J", (void *)c_work};
    return alternate && (*env)->RegisterNatives(env, alternate, &method, 1) == JNI_OK
               ? JNI_VERSION_1_6
               : JNI_ERR;
}
