#include "agent/jvm/portable/extensions.h"

#include "agent/jvm/portable/java_stack.h"

#include <dlfcn.h>
#include <string.h>

static void free_description(jvmtiEnv *jvmti, const jvmtiExtensionFunctionInfo *function) {
    for (jint i = 0; i < function->param_count; i++)
        jvmti_free(jvmti, function->params[i].name);
    jvmti_free(jvmti, function->params);
    jvmti_free(jvmti, function->errors);
    jvmti_free(jvmti, function->short_description);
    jvmti_free(jvmti, function->id);
}

jvmtiExtensionFunction extension_function(jvmtiEnv *jvmti, const char *id) {
    jint count;
    jvmtiExtensionFunctionInfo *functions;
    if ((*jvmti)->GetExtensionFunctions(jvmti, &count, &functions) != JVMTI_ERROR_NONE)
        return NULL;
    jvmtiExtensionFunction found = NULL;
    for (jint i = 0; i < count; i++) {
        if (strcmp(functions[i].id, id) == 0)
            found = functions[i].func;
        free_description(jvmti, &functions[i]);
    }
    jvmti_free(jvmti, functions);
    return found;
}

void *extension_library(void) {
    return dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD);
}
