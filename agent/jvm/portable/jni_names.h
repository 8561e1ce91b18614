/* The names under which JNI looks for a native method's function. Not signal-safe. */
#pragma once

#include "walker/core/frame.h"

/* Whether `symbol` is the method's name, with or without the types of its parameters. A suffix that
 * the C compiler has added, such as `.cold`, is ignored. */
bool jni_name_matches(const char *symbol, const struct java_method *method);
