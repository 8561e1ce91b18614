/* The JVM that the agent lives in. Not signal-safe. */
#pragma once

#include "support/error.h"

#include <jvmti.h>

/* Once, before the rest. */
bool jvm_open(JavaVM *java_vm, struct error *error);

/* The agent's main environment. */
jvmtiEnv *jvm_jvmti(void);

/* Another environment, for a part with events and capabilities of its own; or NULL. */
jvmtiEnv *jvm_new_jvmti(void);

bool jvm_is_live(void);

/* Such as "OpenJDK 64-Bit Server VM 21.0.2+13". */
const char *jvm_name(void);
/* Once, when the JVM is live, and before its name is asked for. */
void jvm_read_name(void);

/* Lets the calling thread use JNI and JVMTI until jvm_leave(), and frees its local references. */
struct jvm_visit {
    JNIEnv *jni;
    bool has_attached;
};

bool jvm_enter(struct jvm_visit *visit, struct error *error);
void jvm_leave(struct jvm_visit *visit);

/* Clears the pending exception, and says whether there was one. */
bool jvm_failed(JNIEnv *jni);

/* 8, 11, 17 and so on. */
int jvm_feature_version(void);

bool jvm_subscribe(jvmtiEnv *jvmti, const jvmtiCapabilities *capabilities,
                   const jvmtiEventCallbacks *callbacks);
bool jvm_set_event(jvmtiEnv *jvmti, jvmtiEvent event, bool is_on);

/* Raises a notice that `what` could not be switched off, unless the JVM is not running anyway. */
void jvm_note_left_on(const char *what);

void jvmti_free(jvmtiEnv *jvmti, void *memory);

/* One of the JVM's own additions to JVMTI, or NULL. */
jvmtiExtensionFunction jvm_extension(jvmtiEnv *jvmti, const char *id);
