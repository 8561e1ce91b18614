/* The running HotSpot JVM, as far as the agent deals with it. Not signal-safe. */
#pragma once

#include "support/error.h"
#include "walker/modules/modules.h"

#include <jvmti.h>
#include <sys/types.h>

struct hotspot;
struct vm_structs;

/* Reads the JVM's layout; works as early as Agent_OnLoad. NULL, with the reason, if this is
 * another JVM or a layout that is not understood. Never freed. */
struct hotspot *hotspot_open(const struct cpu *cpu, JavaVM *java_vm, struct error *error);

/* Has the compilers describe the code between safepoints too, unless the user chose otherwise. */
void hotspot_enable_debug_info(const struct vm_structs *structs);

/* Reads a boolean -XX flag. */
bool hotspot_flag(const struct hotspot *hotspot, const char *name);

/* Learns what only a live JVM can tell. Call once, from a Java thread, at VMInit or on attach. */
bool hotspot_calibrate(struct hotspot *hotspot, jvmtiEnv *jvmti, JNIEnv *jni, struct error *error);

/* The JavaThread that owns `jni`. After calibration. */
uintptr_t hotspot_thread_of_env(const struct hotspot *hotspot, JNIEnv *jni);

/* The kernel's id for a JavaThread; anything at all for one that has been freed. */
pid_t hotspot_thread_id(const struct hotspot *hotspot, uintptr_t thread);

struct hotspot_thread {
    uintptr_t vm_thread;
    pid_t tid;
    uintptr_t stack_low;
    uintptr_t stack_high;
};

/* Describes any platform thread. False if it is not running. After calibration. */
bool hotspot_describe_thread(const struct hotspot *hotspot, JNIEnv *jni, jthread thread,
                             struct hotspot_thread *description);

/* The platform threads, as local references, in memory that JVMTI deallocates. None on failure. */
jthread *hotspot_list_threads(jvmtiEnv *jvmti, JNIEnv *jni, jint *count);

/* self_check.c. After calibration. FAILED comes with the reason. */

enum hotspot_check {
    HOTSPOT_CHECK_UNDECIDED,
    HOTSPOT_CHECK_PASSED,
    HOTSPOT_CHECK_FAILED
};

enum hotspot_witness {
    HOTSPOT_CALLING_THREAD, /* in a JVMTI event that has Java frames below it */
    HOTSPOT_WAITING_THREADS,
};

/* Compares the walker's stacks with JVMTI's. */
enum hotspot_check hotspot_check_stacks(const struct hotspot *hotspot, jvmtiEnv *jvmti, JNIEnv *jni,
                                        enum hotspot_witness witness, struct error *error);

/* Walks out of interrupted compiled methods. Undecided until C2 has compiled a few. The calling
 * thread need not be attached. */
enum hotspot_check hotspot_check_compiled_code(const struct hotspot *hotspot, struct error *error);
