/* The native half of Bystander.java. */
#include <jni.h>
#include <stdatomic.h>
#include <stdbool.h>

static atomic_bool is_released;

JNIEXPORT void JNICALL Java_Bystander_stay(JNIEnv *env, jclass bystander) {
    (void)env, (void)bystander;
    while (!is_released) {
    }
}

JNIEXPORT void JNICALL Java_Bystander_release(JNIEnv *env, jclass bystander) {
    (void)env, (void)bystander;
    is_released = true;
}
