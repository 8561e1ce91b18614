/* The native half of CallGraph.java. */
#include <jni.h>

/* Work after a call keeps the compiler from turning the call into a jump. */
static volatile int calls_returned;

JNIEXPORT jint JNICALL Java_CallGraph_throughC(JNIEnv *env, jclass graph, jclass node, jint x) {
    (void)graph;
    jmethodID run = (*env)->GetStaticMethodID(env, node, "run", "(I)I");
    jint result = run ? (*env)->CallStaticIntMethod(env, node, run, x) : 0;
    calls_returned++;
    return result;
}
