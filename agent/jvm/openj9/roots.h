/* From a state that is out of date, OpenJ9's asynchronous walker can make up a short stack and call
 * it whole. Such a stack gives itself away by its root. For one attached thread; not signal-safe.
 */
#pragma once

#include "agent/jvm/portable/java_stack.h"

/* Methods that JVMTI has shown at the root of a stack. Zero-initialised is empty. */
struct roots {
    jmethodID methods[1024];
};

void roots_learn(struct roots *roots, struct raw_stack stack);

/* `named_root` is the stack's last frame, or NULL. */
bool roots_allow(const struct roots *roots, struct raw_stack stack, const struct frame *named_root);
