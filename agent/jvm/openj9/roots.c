#include "agent/jvm/openj9/roots.h"

#include "support/hash.h"

static size_t place_of(const struct roots *roots, jmethodID method) {
    return hash_word((uintptr_t)method) % COUNT_OF(roots->methods);
}

void roots_learn(struct roots *roots, struct raw_stack stack) {
    if (stack.depth == 0 || stack.end != WALK_ROOT)
        return;
    jmethodID root = stack.frames[stack.depth - 1].method;
    roots->methods[place_of(roots, root)] = root;
}

/* A thread may be gone before it can be looked at, and a look at a carrier shows another root. */
static bool starts_threads(const struct java_method *method) {
    return strcmp(method->name, "run") == 0 ||
           strcmp(method->class_name, "jdk/internal/vm/Continuation") == 0;
}

bool roots_allow(const struct roots *roots, struct raw_stack stack,
                 const struct frame *named_root) {
    if (stack.depth == 0 || stack.end != WALK_ROOT)
        return true;
    jmethodID root = stack.frames[stack.depth - 1].method;
    return roots->methods[place_of(roots, root)] == root ||
           (named_root && starts_threads(named_root->method));
}
