/* Makes one stack of native frames and Java frames that were walked apart. Not signal-safe. */
#pragma once

#include "agent/jvm/portable/java_stack.h"

/* When the Java frames were taken. */
enum java_timing {
    JAVA_WITH_NATIVE, /* in the same signal */
    JAVA_LATER,
    JAVA_UNSTEADY,   /* later, in a native method whose callers keep changing */
    JAVA_AFTER_WORK, /* later, when the thread had done the sampled work and gone to sleep */
};

enum code_owner {
    CODE_OF_APPLICATION,
    CODE_OF_SYSTEM,
    CODE_OF_JVM,
    CODE_THAT_RUNS_JAVA, /* the interpreter, and what calls native methods for it */
};

/* What the splice asks about native frames. */
struct native_facts {
    enum code_owner (*owner)(void *context, const struct frame *frame);
    bool (*implements)(void *context, const struct frame *frame, const struct named_method *method);
    void *context;
};

enum code_owner code_owner_of(const char *library_file_name);

/* Whether `symbol` is the method's JNI name, with or without the types of its parameters. A suffix
 * that the C compiler has added, such as `.cold`, is ignored. */
bool jni_name_matches(const char *symbol, const struct java_method *method);

/* `frames` has room for both stacks and one frame more, and becomes the result's. */
struct stack splice_stacks(const struct stack *native, const struct stack *java,
                           enum java_timing timing, const struct native_facts *facts,
                           const struct frame **frames);
