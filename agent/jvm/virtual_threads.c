#include "agent/jvm/virtual_threads.h"

#include "agent/jvm/jvm.h"

enum {
    FIRST_JDK_WITH_VIRTUAL_THREADS = 21,
    /* can_support_virtual_threads, which the headers of older JDKs leave unnamed. */
    CAPABILITY_BIT = 44,
};

bool virtual_threads_exist(void) {
    return jvm_feature_version() >= FIRST_JDK_WITH_VIRTUAL_THREADS;
}

bool virtual_threads_add_capability(jvmtiEnv *jvmti) {
    jvmtiCapabilities capabilities = {0};
    ((unsigned char *)&capabilities)[CAPABILITY_BIT / 8] = 1 << CAPABILITY_BIT % 8;
    return (*jvmti)->AddCapabilities(jvmti, &capabilities) == JVMTI_ERROR_NONE;
}
