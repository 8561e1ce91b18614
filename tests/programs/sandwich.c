/* The native half of Sandwich.java. */
#include <jni.h>
#include <stdint.h>

#ifdef __clang__
#define OWN_FRAME __attribute__((noinline))
#else
#define OWN_FRAME __attribute__((noinline, noclone))
#endif

/* Work after a call keeps the compiler from turning the call into a jump. */
static volatile int calls_returned;

OWN_FRAME static uint64_t c_leaf(uint64_t value) {
    for (int i = 0; i < 200000; i++)
        value = (value ^ (value >> 13)) * 6364136223846793005U + i;
    return value;
}

/* A frame whose size is only known at run time. */
OWN_FRAME static uint64_t c_vla(uint64_t value, int size) {
    volatile unsigned char padding[size];
    padding[0] = (unsigned char)value;
    return c_leaf(value) + padding[0];
}

OWN_FRAME static void c_upcall(JNIEnv *env, jclass sandwich) {
    jmethodID callback = (*env)->GetStaticMethodID(env, sandwich, "callback", "()V");
    (*env)->CallStaticVoidMethod(env, sandwich, callback);
    calls_returned++;
}

JNIEXPORT void JNICALL Java_Sandwich_outer(JNIEnv *env, jclass sandwich) {
    c_upcall(env, sandwich);
    calls_returned++;
}

JNIEXPORT jlong JNICALL Java_Sandwich_inner(JNIEnv *env, jclass sandwich, jlong value) {
    (void)env;
    (void)sandwich;
    return (jlong)(c_vla(value, 64 + (int)(value & 63)) + 1);
}
