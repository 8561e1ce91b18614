/* The native half of Redefine.java. */
#include <jvmti.h>

JNIEXPORT jint JNICALL Java_Redefine_redefine(JNIEnv *env, jclass redefine, jclass victim,
                                              jbyteArray class_file) {
    (void)redefine;
    JavaVM *vm;
    jvmtiEnv *jvmti;
    if ((*env)->GetJavaVM(env, &vm) != JNI_OK ||
        (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK)
        return JVMTI_ERROR_INTERNAL;
    jvmtiError error =
        (*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){.can_redefine_classes = 1});
    if (error != JVMTI_ERROR_NONE)
        return error;

    jbyte *bytes = (*env)->GetByteArrayElements(env, class_file, NULL);
    if (!bytes)
        return JVMTI_ERROR_OUT_OF_MEMORY;
    jvmtiClassDefinition definition = {victim, (*env)->GetArrayLength(env, class_file),
                                       (const unsigned char *)bytes};
    error = (*jvmti)->RedefineClasses(jvmti, 1, &definition);
    (*env)->ReleaseByteArrayElements(env, class_file, bytes, JNI_ABORT);
    return error;
}
